summary: >-
  The broker commits a transaction, and the connection is reset before the response. The client must not do the work
  twice.
needs: [consumer, publisher, transactions]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}", messages: 4}
  - {entity: "${entity}-out"}
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {native: EndTxn, outcome: complete, nth: 1}
assertions: [recovers, exactly-once, no-loss]
duration: 60s
driver:
  workload: {role: transform, handler: 50ms}
