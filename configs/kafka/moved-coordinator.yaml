summary: A group's coordinator moves to another broker just as a member sends a heartbeat.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
    broker: {nodes: 3}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: move
    match: {op: heartbeat, nth: 2}
assertions: [recovers, idle-hang]
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
