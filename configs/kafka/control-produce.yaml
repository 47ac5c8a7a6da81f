summary: No fault. A producer publishes, and each message is stored once and in order.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
