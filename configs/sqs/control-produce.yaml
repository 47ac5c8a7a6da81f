version: 1
summary: Nothing goes wrong. A producer sends three messages.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}"}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
