summary: The broker stores a message, and its acknowledgement never comes.
params: {entity: skewproxy, after: 0s}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: drop, side: reply, match: {op: publish, nth: 1}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
  assertions: [{type: call-returns, after: "${after}"}]
