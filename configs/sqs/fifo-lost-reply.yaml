version: 1
summary: A send to a FIFO queue is stored, and the connection is reset before its answer.
needs: [idempotence]
params:
  entity: skewproxy.fifo
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}"}
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {op: publish, nth: 2}
assertions: [recovers, no-duplicates, in-order]
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
