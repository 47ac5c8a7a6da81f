summary: Too few replicas are in sync for a while, and the broker refuses batch after batch. The producer must back off.
needs: [confirms]
params: {entity: skewproxy, refusals: 8}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: NOT_ENOUGH_REPLICAS
    match: {op: publish, nth: 2, times: "${refusals}"}
assertions:
  - recovers
  - no-loss
  - {type: retry-storm, op: publish, max: 2, per: 120ms}
duration: 90s
driver:
  workload: {role: produce, interval: 100ms, options: {idempotent: "true"}}
