summary: No fault. A publisher sends three messages.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
assertions: [recovers, no-loss, no-duplicates]
duration: 60s
driver:
  workload: {role: produce, count: 3}
