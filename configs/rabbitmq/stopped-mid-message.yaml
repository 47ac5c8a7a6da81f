summary: A consumer is told to stop while it has messages in hand, and is started again.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: stop-client
    match: {op: deliver, nth: 2}
assertions: [recovers]
duration: 60s
driver:
  workload: {role: consume, handler: 500ms}
