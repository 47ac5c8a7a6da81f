summary: >-
  A batch of a transaction is refused for good. The producer must not call that transaction committed, and must go on with
  the next.
needs: [transactions]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: INVALID_RECORD
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 10, interval: 50ms, options: {transactional: "true"}}
