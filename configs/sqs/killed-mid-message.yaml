version: 1
summary: A consumer is killed just after a delivery, and again just after a delete has reached the queue.
params:
  entity: skewproxy
  visibility: 5s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: kill-client
    match: {op: deliver, nth: 1}
  - type: kill-client
    side: reply
    match: {op: settle, following: kill-client, nth: 1}
assertions: [recovers]
fail_fast: true
duration: 2m
driver:
  workload: {role: consume, handler: 500ms, options: {visibility: "${visibility}"}}
