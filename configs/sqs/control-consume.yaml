version: 1
summary: Nothing goes wrong. A consumer deletes three messages, and one that comes later.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
assertions: [recovers, redelivery-loop]
duration: 60s
driver:
  workload: {role: consume, count: 4}
