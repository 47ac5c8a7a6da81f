version: 1
summary: One entry of a batch of deletes fails, in a response with status 200.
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
assertions:
  - type: redelivery-loop
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${14 * visibility}
driver:
  workload: {role: consume, count: 3, options: {visibility: "${visibility}", batch: "true"}}
