summary: The first ack of each message never reaches the broker, so the consumer timeout brings the message back.
needs: [acknowledgements]
params: {entity: skewproxy, timeout: 1s}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: 2}
faults:
  - type: drop-delete
    match: {per: message, nth: 1}
assertions: [recovers, {type: redelivery-loop, max: 4}]
until: {op: settle, messages: 2}
duration: 60s
driver:
  workload: {role: consume}
