summary: Three messages to publish, and no fault.
params: {entity: skewproxy}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 30s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
