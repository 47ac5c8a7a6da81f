summary: Too few replicas are in sync for a moment, and the broker refuses two batches.
needs: [confirms]
params: {entity: skewproxy, code: NOT_ENOUGH_REPLICAS}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: ${code}
    match: {op: publish, nth: 2, times: 2}
assertions: [recovers, no-loss, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
