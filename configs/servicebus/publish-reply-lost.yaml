summary: The broker stores a message, and its acknowledgement never comes.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}"}
faults:
  - type: drop
    side: reply
    match: {op: publish, nth: 1}
assertions:
  - type: no-loss
fail_fast: true
duration: 40s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
  assertions: [{type: call-returns, after: 10s}]
