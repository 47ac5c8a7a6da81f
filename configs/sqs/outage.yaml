version: 1
summary: SQS can't be reached for a time, from the moment that it has handed out a message.
params:
  entity: skewproxy
  visibility: 5s # the client's own visibility timeout
  lasts: 8s
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    time: ${lasts}
    match: {op: deliver, nth: 1}
assertions: [recovers, idle-hang]
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
