version: 1
summary: The client's clock is behind the service's. The handler must outlast the visibility timeout.
needs: [slow-handler]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
  skew: 2m
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 1}
faults:
  - type: clock-skew
    client_behind: ${skew}
assertions:
  - type: recovers
  - type: lock-renewal
until: {op: settle, outcome: complete, messages: 1}
fail_fast: true
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
