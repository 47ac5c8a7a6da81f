summary: A channel closes while a message is being handled. Its delivery tag means nothing on the next channel.
needs: [acknowledgements]
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 2}
faults:
  - type: detach
    scope: channel
    match: {op: deliver, nth: 2}
assertions: [recovers, lock-renewal]
duration: 60s
driver:
  workload: {role: consume, handler: 2s}
