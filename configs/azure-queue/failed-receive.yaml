version: 1
summary: Receives fail with status 500 until the SDK's own retries are used up.
params:
  entity: skewproxy
  after: 0s # how long the backlog may wait; 0s suits the defaults of the common SDKs
  failures: 4 # as many as the SDK makes attempts, or more
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: error
    code: InternalError
    match: {op: poll, times: "${failures}"}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume}
