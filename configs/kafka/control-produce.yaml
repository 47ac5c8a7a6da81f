summary: No fault. A producer publishes, and each message is stored once and in order.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
assertions:
  - type: no-loss
  - type: no-duplicates
  - type: in-order
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
  assertions: [{type: finishes}]
