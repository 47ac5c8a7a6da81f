summary: >-
  A commit seems to succeed and is lost, and then the group rebalances. The consumer must go on, whether or not that takes
  it back to records that it has seen.
needs: [acknowledgements]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 1}
faults:
  - type: drop-delete
    match: {nth: 1}
  - type: error
    code: REBALANCE_IN_PROGRESS
    match: {op: heartbeat, nth: 3}
assertions: [recovers, idle-hang, no-loss]
duration: 45s
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
