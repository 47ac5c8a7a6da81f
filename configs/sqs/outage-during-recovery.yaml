version: 1
summary: SQS can't be reached for a time, and again just as its consumer deletes its first message.
params:
  entity: skewproxy
  visibility: 5s # the client's own visibility timeout
  lasts: 4s
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    time: ${lasts}
    match: {op: deliver, nth: 1}
  - type: outage
    time: ${lasts}
    match: {op: settle, following: outage, nth: 1}
assertions: [recovers, idle-hang]
fail_fast: true
duration: 2m
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
