summary: A partition's leader moves to another broker just as a consumer fetches from it.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
    broker: {nodes: 3}
setup: {entity: "${entity}", messages: 12, partitions: 3}
faults:
  - type: move
    match: {op: poll, nth: 1}
assertions: [recovers, idle-hang, no-loss]
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
