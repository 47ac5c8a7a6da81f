summary: One of two members is stopped while it has partitions, and comes back as a new member.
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
  - type: stop-client
    match: {client: 1, op: poll}
assertions: [recovers, single-owner, no-loss]
duration: 90s
driver:
  workload: {role: consume, handler: 200ms}
