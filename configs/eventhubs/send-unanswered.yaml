summary: An event is stored, and the answer to its send never comes.
params: {entity: skewproxy, after: 0s}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: drop, side: reply, match: {op: publish, nth: 2}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 4, interval: 100ms}
  assertions: [{type: call-returns, after: "${after}"}]
