version: 1
summary: A send is lost on its way, and its connection is reset.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}"}
faults:
  - type: disconnect
    how: reset
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
