summary: >-
  The coordinator turns two commits away while it loads its state. The client must ask again, or abort and do the work
  again.
needs: [consumer, publisher, transactions]
params: {entity: skewproxy, code: COORDINATOR_LOAD_IN_PROGRESS}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}", messages: 4}
  - {entity: "${entity}-out"}
faults:
  - type: error
    code: ${code}
    match: {native: EndTxn, times: 2}
assertions: [recovers, exactly-once, no-loss]
duration: 60s
driver:
  workload: {role: transform, handler: 50ms}
