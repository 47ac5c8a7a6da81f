summary: The broker cancels the consumer and leaves its channel open, as when a queue is deleted and made again or fails over.
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    scope: consumer
    match: {op: deliver, nth: 2}
assertions: [recovers, {type: idle-hang, after: "${after}"}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
