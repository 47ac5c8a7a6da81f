version: 1
summary: Nothing goes wrong. A producer sends three messages.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}"}
assertions:
  - type: no-loss
duration: 40s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
  assertions:
    - type: finishes
