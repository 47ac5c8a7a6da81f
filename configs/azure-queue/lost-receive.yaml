version: 1
summary: A receive is never answered, and its connection stays open.
params:
  entity: skewproxy
  after: 0s # how long the backlog may wait; 0s suits the defaults of the common SDKs
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: drop
    match: {op: poll, nth: 1}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume}
