version: 1
summary: The first extension of a visibility timeout fails with status 500. The handler must outlast the timeout.
needs: [slow-handler]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 1}
faults:
  - type: error
    code: InternalError
    match: {op: renew, nth: 1}
assertions:
  - type: recovers
  - type: lock-renewal
fail_fast: true
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
