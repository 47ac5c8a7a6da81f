version: 1
summary: Each delete takes a tenth of the visibility timeout, under a backlog of forty messages.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 40}
faults:
  - type: delay
    by: ${0.1 * visibility}
    match: {op: settle, outcome: complete}
assertions:
  - type: recovers
  - {type: redelivery-loop, max: 4}
until: {op: settle, outcome: complete, messages: 40}
fail_fast: true
duration: ${14 * visibility}
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
