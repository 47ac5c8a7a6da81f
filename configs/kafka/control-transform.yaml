summary: No fault. Each input is consumed, and its output and its offset are committed in one transaction.
needs: [consumer, publisher, transactions]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}", messages: 4}
  - {entity: "${entity}-out"}
assertions: [recovers, exactly-once, no-loss]
duration: 30s
driver:
  workload: {role: transform, handler: 50ms}
