summary: A consumer loses its connection, and its next subscription gets NOT_FOUND because the queue's node is still down.
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    match: {op: deliver, nth: 2}
  - type: error
    code: NOT_FOUND
    match: {op: subscribe, following: disconnect, nth: 1}
assertions: [recovers, {type: idle-hang, after: "${after}"}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
