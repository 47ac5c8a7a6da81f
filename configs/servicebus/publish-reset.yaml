summary: The connection is reset with a publish on its way.
params: {entity: skewproxy}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: disconnect, how: reset, match: {op: publish, nth: 1}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
