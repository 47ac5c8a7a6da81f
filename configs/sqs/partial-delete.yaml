version: 1
summary: One entry of a batch of deletes fails, in a response with status 200.
needs: [batches]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: error
    code: InternalError
    match: {native: DeleteMessageBatch, nth: 2}
assertions: [recovers, redelivery-loop]
fail_fast: true
duration: ${14 * visibility}
driver:
  workload: {role: consume, options: {visibility: "${visibility}", batch: "true"}}
