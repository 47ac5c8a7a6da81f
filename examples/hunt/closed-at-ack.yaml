summary: RabbitMQ closes the channel at an acknowledgement.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, count: 4}
faults:
  - type: detach
    match: {op: settle, native: basic.ack, nth: 2}
fail_fast: true
based_on: rabbitmq/control-consume
