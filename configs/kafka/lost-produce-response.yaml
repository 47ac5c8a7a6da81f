summary: The broker stores a batch, and its response never comes. The retry must not land behind newer records.
needs: [confirms]
params: {entity: skewproxy, limit: 90s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: drop
    side: reply
    match: {op: publish, nth: 2}
assertions:
  - recovers
  - no-loss
  - in-order
  - {type: no-duplicates, level: warn}
duration: ${limit}
driver:
  workload: {role: produce, count: 25, interval: 100ms, options: {idempotent: "false"}}
