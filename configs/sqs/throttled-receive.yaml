version: 1
summary: Every receive is throttled for the first seconds.
params:
  entity: skewproxy
  after: 15s # how long the backlog may wait
  lasts: 10s
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
faults:
  - type: throttle
    match: {op: poll, for: "${lasts}"}
assertions:
  - {type: retry-storm, op: poll, max: 20, per: 1s}
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${4 * after}
driver:
  workload: {role: consume}
