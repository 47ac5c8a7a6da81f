summary: The consumer is killed after its work and before its commit reaches the broker, so the next one gets those records again.
needs: [acknowledgements]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: kill-client
    match: {op: settle}
  - type: disconnect
    match: {op: settle, nth: 1}
assertions: [recovers, no-loss]
duration: 150s
driver:
  workload: {role: consume, handler: 200ms}
