summary: Three messages to consume, and no fault.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 3}
  declare: [settles-all]
  assertions: [{type: call-returns, after: 10s}, {type: finishes}]
