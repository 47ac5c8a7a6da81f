summary: >-
  Another producer takes the transactional id just before a commit, which aborts the transaction. The client must start
  afresh from the committed offsets.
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
    code: PRODUCER_FENCED
    match: {native: EndTxn, outcome: complete, nth: 1}
assertions: [recovers, exactly-once, no-loss]
duration: 60s
driver:
  workload: {role: transform, handler: 50ms}
