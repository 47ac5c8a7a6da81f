version: 1
summary: The handler must outlast the visibility timeout.
needs: [slow-handler]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 1}
assertions: [recovers, lock-renewal]
fail_fast: true
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
