summary: >-
  The client is killed with its output and its offsets written and not committed. Started again, it must do that work
  once.
needs: [consumer, publisher, transactions]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}", messages: 4}
  - {entity: "${entity}-out"}
faults:
  - type: kill-client
    side: reply
    match: {native: TxnOffsetCommit}
assertions: [recovers, exactly-once, no-loss]
duration: 120s
driver:
  workload: {role: transform, handler: 50ms}
