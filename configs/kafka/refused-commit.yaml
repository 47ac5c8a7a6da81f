summary: A commit is refused because the group is rebalancing.
params: {entity: skewproxy, code: REBALANCE_IN_PROGRESS}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 5}
declare: [consumes-until-stopped]
faults:
  - type: error
    code: ${code}
    match: {op: settle, nth: 1}
assertions:
  - type: idle-hang
  - type: no-loss
until: {op: heartbeat, count: 6}
duration: 45s
driver:
  workload: {role: consume}
