summary: >-
  The disk under a partition's leader fails, and one batch is refused with KAFKA_STORAGE_ERROR. The error is retriable.
needs: [confirms]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: KAFKA_STORAGE_ERROR
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms, options: {idempotent: "true"}}
