summary: The connection is reset as the first message is delivered.
params:
  entity: skewproxy
  lock: 5s
  after: 40s # above the JavaScript SDK's default back-off of 30s
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    how: reset
    match: {op: deliver, nth: 1}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${after + 30s}
driver:
  workload: {role: consume, count: 3}
  assertions: [{type: call-returns, after: "${after}"}]
