summary: No fault. A publisher sends three messages.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
assertions:
  - type: no-loss
  - type: no-duplicates
duration: 30s
driver:
  workload: {role: produce, count: 3}
  assertions: [{type: finishes}]
