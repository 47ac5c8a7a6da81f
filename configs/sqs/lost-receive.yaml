version: 1
summary: A receive is never answered, and its connection stays open.
params:
  entity: skewproxy
  after: 15s # how long the backlog may wait
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
faults:
  - type: drop
    match: {op: poll, nth: 1}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${4 * after}
driver:
  workload: {role: consume}
