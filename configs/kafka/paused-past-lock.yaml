summary: >-
  The consumer is frozen for longer than its session timeout, just after a delivery. It wakes outside its group, and must
  join again.
params: {entity: skewproxy, time: 50s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: pause-client
    time: ${time}
    match: {op: deliver}
assertions: [recovers, no-loss]
duration: ${time + 30s}
driver:
  workload: {role: consume, handler: 200ms}
