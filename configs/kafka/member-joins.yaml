summary: A second member joins while the first is working, and takes some of its partitions.
needs: [acknowledgements]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
    broker: {partitions: 4}
setup: {entity: "${entity}", messages: 40, partitions: 4}
clients: 2
start: [{client: 1, when: {op: deliver}}]
faults:
  - type: delay # marks the end of the rebalance, after which the fresh messages go in
    by: 100ms
    match: {client: 1, op: poll, nth: 1}
assertions: [recovers, single-owner, no-loss]
duration: 60s
driver:
  workload: {role: consume, handler: 200ms}
