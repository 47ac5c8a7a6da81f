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
assertions:
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 12, handler: 50ms}
  declare: [consumes-until-stopped]
  assertions: [{type: finishes}, {type: no-loss}]
