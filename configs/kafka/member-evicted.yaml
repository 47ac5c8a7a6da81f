summary: The coordinator removes one of two members while it works. It must let its partitions go and join again.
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
  - type: error
    code: UNKNOWN_MEMBER_ID
    match: {client: 0, op: heartbeat, nth: 3}
assertions: [recovers, single-owner, no-loss]
duration: 90s
driver:
  workload: {role: consume, handler: 200ms}
