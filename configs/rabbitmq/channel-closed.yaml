summary: The broker closes a consumer's channel and leaves its connection open.
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    scope: channel
    match: {op: deliver, nth: 2}
assertions: [recovers, {type: idle-hang, after: "${after}"}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
