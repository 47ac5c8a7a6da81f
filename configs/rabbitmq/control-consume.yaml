summary: No fault. A consumer acknowledges three messages, and one that comes later.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, count: 4}
