version: 1
summary: A consumer is frozen for longer than the visibility timeout of the messages that it has just received.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: pause-client
    time: ${1.5 * visibility}
    match: {op: deliver}
assertions: [recovers]
fail_fast: true
duration: 3m
driver:
  workload: {role: consume, handler: 500ms, options: {visibility: "${visibility}"}}
