summary: The broker closes a consumer's connection with CONNECTION_FORCED, as a node does when it shuts down.
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    code: CONNECTION_FORCED
    match: {op: deliver, nth: 2}
assertions: [recovers, {type: idle-hang, after: "${after}"}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
