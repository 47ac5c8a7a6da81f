summary: The broker closes a consumer's channel and leaves its connection open.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    scope: channel
    match: {op: deliver, entity: "${entity}", nth: 2}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, messages: 3}
duration: 20s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
