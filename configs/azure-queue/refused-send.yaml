version: 1
summary: A send is refused with an error that no retry can help, as while keys are rotated.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}"}
faults:
  - type: error
    code: AuthenticationFailed
    match: {op: publish, nth: 2}
assertions:
  - type: recovers
  - type: no-loss
duration: 1m
driver:
  workload: {role: produce, count: 3, interval: 100ms}
