summary: Fetch responses carry a negative throttle time, which the field is able to hold and a client must take as none.
params: {entity: skewproxy, time: -1ms}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 3}
faults:
  - type: throttle
    time: ${time}
    match: {op: poll, times: 3}
assertions: [recovers, idle-hang]
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
