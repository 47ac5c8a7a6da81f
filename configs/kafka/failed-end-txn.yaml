summary: >-
  A commit fails with an error that does not say what became of it, and the transaction stays open. The client must
  neither call it committed nor let the next transaction commit it too.
needs: [consumer, publisher, transactions]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}", messages: 4}
  - {entity: "${entity}-out"}
faults:
  - type: error
    code: UNKNOWN_SERVER_ERROR
    match: {native: EndTxn, outcome: complete, nth: 1}
assertions: [recovers, exactly-once, no-loss]
duration: 60s
driver:
  workload: {role: transform, handler: 50ms}
