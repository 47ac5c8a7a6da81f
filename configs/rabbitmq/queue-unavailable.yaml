summary: A consumer loses its connection, and its next subscription gets NOT_FOUND because the queue's node is still down.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    match: {op: deliver, entity: "${entity}", nth: 2}
  - type: error
    code: NOT_FOUND
    match: {op: subscribe, entity: "${entity}", nth: 2}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, messages: 3}
duration: 20s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
