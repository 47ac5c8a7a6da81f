summary: >-
  A batch is refused while later ones are in flight behind it. An idempotent producer must still store each once and in
  order.
needs: [driver]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: delay
    by: 300ms
    match: {op: publish, nth: 2}
  - type: error
    code: NOT_LEADER_OR_FOLLOWER
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates, in-order]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 50ms, options: {idempotent: "true", in_flight: "5"}}
