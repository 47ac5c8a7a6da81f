version: 1
summary: The service can't be reached for a time, and again at the consumer's first delete after that.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
  lasts: 4s
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    name: first
    time: ${lasts}
    match: {op: deliver}
  - type: outage
    name: second
    time: ${lasts}
    match: {op: settle, following: first}
assertions: [recovers, idle-hang]
fail_fast: true
duration: 3m
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
