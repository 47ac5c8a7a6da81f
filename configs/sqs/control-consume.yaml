version: 1
summary: Nothing goes wrong. A consumer deletes three messages.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: redelivery-loop
duration: 40s
driver:
  workload: {role: consume, count: 3}
  assertions:
    - type: finishes
