summary: A channel closes while a message is being handled. Its delivery tag means nothing on the next channel.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 2}
faults:
  - type: detach
    scope: channel
    match: {op: deliver, entity: "${entity}", nth: 2}
assertions:
  - type: lock-renewal
until: {op: settle, messages: 2, then: 3s}
duration: 20s
driver:
  workload: {role: consume, handler: 2s}
