version: 1
summary: Nothing goes wrong. A consumer deletes three messages, and one that comes later.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: redelivery-loop
duration: 1m
driver:
  workload: {role: consume, count: 4}
