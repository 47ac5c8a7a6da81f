summary: A consumer is frozen for longer than the consumer timeout, and wakes to a closed channel.
needs: [acknowledgements]
params: {entity: skewproxy, timeout: 3s}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: pause-client
    time: ${2 * timeout}
    match: {op: deliver, nth: 2}
assertions: [recovers]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
