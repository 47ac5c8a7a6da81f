version: 1
summary: SQS deletes a message, and its answer never comes.
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 3}
assertions:
  - recovers
  - redelivery-loop
  - idle-hang
duration: 60s
driver:
  workload: {role: consume, count: 4}
faults:
  - type: drop
    side: reply
    match: {op: settle, native: DeleteMessage, nth: 2}
fail_fast: true
