summary: The broker completes a message, and its answer never comes.
params:
  entity: skewproxy
  lock: 5s
  after: 70s # above the SDKs' default timeout of 60s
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
duration: ${after + 30s}
driver:
  workload: {role: consume, count: 3}
  assertions: [{type: call-returns, after: "${after}"}]
