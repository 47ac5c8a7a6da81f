summary: >-
  The consumer is killed and started again: once just after a delivery, and once just after a commit has reached the
  broker.
needs: [acknowledgements]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: kill-client
    match: {op: deliver}
  - type: kill-client
    side: reply
    match: {op: settle}
assertions: [recovers, no-loss]
duration: 150s
driver:
  workload: {role: consume, handler: 200ms}
