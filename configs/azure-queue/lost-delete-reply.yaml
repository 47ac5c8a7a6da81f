version: 1
summary: A delete works, and the connection is reset before its answer. The retry finds no message.
params:
  entity: skewproxy
  after: 0s # how long the backlog may wait; 0s suits the defaults of the common SDKs
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {op: settle, outcome: complete, nth: 1}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume}
