summary: >-
  Commits seem to succeed and are lost, and then the group rebalances. The consumer must cope with going back to
  records that it has seen.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 5}
declare: [consumes-until-stopped]
faults:
  - type: drop-delete
  - type: error
    code: REBALANCE_IN_PROGRESS
    match: {op: heartbeat, nth: 4}
assertions:
  - type: idle-hang
  - type: no-loss
until: {op: heartbeat, count: 6}
duration: 45s
driver:
  workload: {role: consume}
