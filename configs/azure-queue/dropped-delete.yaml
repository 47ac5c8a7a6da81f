version: 1
summary: The first delete of each message seems to succeed and is lost, so the message comes back.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: drop-delete
    match: {per: message, nth: 1}
assertions:
  - type: recovers
  - type: redelivery-loop
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${14 * visibility}
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
