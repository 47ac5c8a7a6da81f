version: 1
summary: One entry of a batch of sends fails, in a response with status 200.
needs: [batches]
params:
  entity: skewproxy
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}"}
faults:
  - type: error
    code: InternalError
    match: {native: SendMessageBatch, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms, options: {batch: "true"}}
