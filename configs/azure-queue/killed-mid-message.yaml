version: 1
summary: A consumer is killed just after a delivery, and again just after a delete has reached the service.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: kill-client
    name: at-delivery
    match: {op: deliver}
  - type: kill-client
    name: at-delete
    side: reply
    match: {op: settle, outcome: complete, following: at-delivery}
assertions: [recovers]
fail_fast: true
duration: 3m
driver:
  workload: {role: consume, handler: 500ms, options: {visibility: "${visibility}"}}
