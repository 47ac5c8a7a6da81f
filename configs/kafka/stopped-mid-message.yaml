summary: The consumer gets SIGTERM just after a delivery, and is started again. Its successor must finish the rest.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: stop-client
    match: {op: deliver}
assertions: [recovers, no-loss]
duration: 90s
driver:
  workload: {role: consume, handler: 200ms}
