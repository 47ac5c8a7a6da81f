version: 1
summary: Two consumers share one message, whose handler must outlast the visibility timeout.
needs: [slow-handler]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 1}
clients: 2
assertions:
  - type: recovers
  - type: lock-renewal
  - {type: redelivery-loop, max: 4}
until: {op: settle, outcome: complete, messages: 1}
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
