summary: Three messages to publish, and no fault.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}"}
assertions:
  - type: no-loss
duration: 30s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
  assertions: [{type: call-returns, after: 10s}, {type: finishes}]
