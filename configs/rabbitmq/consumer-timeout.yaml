summary: A backlog meets a short consumer timeout, which also runs for the messages that wait in the client's buffer.
params: {entity: skewproxy, timeout: 5s, messages: 20}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: "${messages}"}
assertions:
  - type: lock-renewal
until: {op: settle, messages: "${messages}"}
duration: 20s
driver:
  workload: {role: consume, handler: 400ms}
  declare: [settles-all]
