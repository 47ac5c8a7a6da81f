version: 1
summary: The service can't be reached for a time, from the moment that it has handed out a message.
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
  lasts: 8s
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    time: ${lasts}
    match: {op: deliver}
assertions: [recovers, idle-hang]
fail_fast: true
duration: 3m
driver:
  workload: {role: consume, options: {visibility: "${visibility}"}}
