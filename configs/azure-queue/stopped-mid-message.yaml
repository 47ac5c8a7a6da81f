version: 1
summary: A consumer is told to stop while it has messages in hand, and is started again.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: stop-client
    match: {op: deliver}
assertions: [recovers]
fail_fast: true
duration: 3m
driver:
  workload: {role: consume, handler: 500ms, options: {visibility: "${visibility}"}}
