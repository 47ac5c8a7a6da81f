summary: A partition's leader moves to another broker while a producer is writing to it.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
    broker: {nodes: 3}
setup: {entity: "${entity}", partitions: 3}
faults:
  - type: move
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
