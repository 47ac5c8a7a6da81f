version: 1
summary: Receives fail with status 500 until the SDK's own retries are used up.
params:
  entity: skewproxy
  after: 15s # how long the backlog may wait
  failures: 4 # as many as the SDK makes attempts, or more
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
faults:
  - type: error
    code: InternalError
    match: {op: poll, times: "${failures}"}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${4 * after}
driver:
  workload: {role: consume}
