version: 1
summary: Every receive is throttled for some seconds.
params:
  entity: skewproxy
  after: 0s # how long the backlog may wait; 0s suits the defaults of the common SDKs
  lasts: 10s
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: throttle
    match: {op: poll, lasting: "${lasts}"}
assertions:
  - type: recovers
  - {type: retry-storm, op: poll, max: 20, per: 1s}
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume}
