version: 1
summary: An extension is refused as if the message had gone to someone else. The consumer must live on.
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
    code: MessageNotFound
    match: {op: renew, nth: 1}
assertions:
  - type: recovers
  - type: idle-hang
fail_fast: true
duration: ${6 * visibility}
driver:
  workload: {role: consume, handler: "${1.5 * visibility}", options: {visibility: "${visibility}"}}
