version: 1
summary: Nothing goes wrong. A consumer deletes three messages.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: redelivery-loop
duration: 40s
driver:
  workload: {role: consume, count: 3}
  assertions:
    - type: finishes
