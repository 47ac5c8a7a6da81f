summary: The topic has no leader when a producer first looks it up.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: LEADER_NOT_AVAILABLE
    side: reply
    match: {native: Metadata, entity: "*", nth: 1}
assertions: [recovers, no-loss]
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
