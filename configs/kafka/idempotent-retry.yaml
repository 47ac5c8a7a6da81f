summary: The broker stores a batch, and the connection is reset before the response. The retry must not be stored again.
needs: [idempotence]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms, options: {idempotent: "true"}}
