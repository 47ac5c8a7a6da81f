summary: The broker stores a batch but answers that replication timed out. The retry must not be stored again.
needs: [idempotence]
params: {entity: skewproxy, code: REQUEST_TIMED_OUT}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: ${code}
    side: reply
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms, options: {idempotent: "true"}}
