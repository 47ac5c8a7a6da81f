version: 1
summary: A send is refused with an error that no retry can help, as while keys are rotated.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}"}
faults:
  - type: error
    code: AccessDenied
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
