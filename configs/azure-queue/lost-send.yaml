version: 1
summary: A send is lost on its way, and its connection is reset.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}"}
faults:
  - type: disconnect
    how: reset
    match: {op: publish, nth: 2}
assertions:
  - type: recovers
  - type: no-loss
duration: 1m
driver:
  workload: {role: produce, count: 3, interval: 100ms}
