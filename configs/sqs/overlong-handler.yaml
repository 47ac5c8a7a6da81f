version: 1
summary: The handler must outlast the visibility timeout.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 1}
assertions:
  - type: lock-renewal
until: {op: settle, outcome: complete, messages: 1}
fail_fast: true
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
