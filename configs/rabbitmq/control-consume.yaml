summary: No fault. A consumer acknowledges three messages.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 3}
  assertions: [{type: finishes}]
