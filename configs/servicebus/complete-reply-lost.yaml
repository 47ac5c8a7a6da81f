summary: The broker completes a message, and its answer never comes.
params: {entity: skewproxy, lock: 5s, after: 10s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: drop
    side: reply
    match: {op: settle, outcome: complete, nth: 1}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: 40s
driver:
  workload: {role: consume, count: 3}
  assertions: [{type: call-returns, after: 10s}]
