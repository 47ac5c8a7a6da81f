version: 1
summary: A delete works, and the connection is reset before its answer.
params:
  entity: skewproxy
  after: 15s # how long the backlog may wait
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
declare: [consumes-until-stopped]
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {op: settle, outcome: complete, nth: 1}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3, then: 4s}
fail_fast: true
duration: ${4 * after}
driver:
  workload: {role: consume}
