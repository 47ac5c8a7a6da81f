summary: Three messages to consume, and no fault.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 4}
  declare: [settles-all]
