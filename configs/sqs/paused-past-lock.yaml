version: 1
summary: A consumer is frozen for longer than the visibility timeout of the messages that it has just received.
params:
  entity: skewproxy
  visibility: 5s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: pause-client
    time: ${1.5 * visibility}
    match: {op: deliver, nth: 1}
assertions: [recovers]
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, handler: 500ms, options: {visibility: "${visibility}"}}
