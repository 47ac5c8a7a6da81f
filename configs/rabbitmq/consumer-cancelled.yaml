summary: The broker cancels the consumer and leaves its channel open, as when a queue is deleted and made again or fails over.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    scope: consumer
    match: {op: deliver, entity: "${entity}", nth: 2}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, messages: 3}
duration: 20s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
