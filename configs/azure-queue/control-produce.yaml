version: 1
summary: Nothing goes wrong. A producer sends three messages.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}"}
assertions:
  - type: recovers
  - type: no-loss
duration: 1m
driver:
  workload: {role: produce, count: 3, interval: 100ms}
