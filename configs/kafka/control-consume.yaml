summary: No fault. A group consumer reads a backlog, and then what arrives later.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 20}
assertions: [recovers, idle-hang]
duration: 30s
driver:
  workload: {role: consume, count: 21, handler: 150ms}
