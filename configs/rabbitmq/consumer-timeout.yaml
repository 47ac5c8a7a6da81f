summary: A backlog meets a short consumer timeout, which also runs for the messages that wait in the client's buffer.
needs: [acknowledgements]
params: {entity: skewproxy, timeout: 5s, messages: 20}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: "${messages}"}
assertions: [recovers, lock-renewal]
duration: 60s
driver:
  workload: {role: consume, handler: 400ms}
  declare: [settles-all]
