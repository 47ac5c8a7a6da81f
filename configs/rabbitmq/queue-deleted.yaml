summary: A queue is deleted and made again. Its consumer is cancelled, and the next subscription comes too early and gets NOT_FOUND.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: detach
    scope: consumer
    match: {op: deliver, nth: 2}
  - type: error
    code: NOT_FOUND
    match: {op: subscribe, following: detach, nth: 1}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
