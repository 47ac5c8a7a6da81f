summary: A commit is refused because the group is rebalancing.
needs: [acknowledgements]
params: {entity: skewproxy, code: REBALANCE_IN_PROGRESS}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 5}
faults:
  - type: error
    code: ${code}
    match: {op: settle, nth: 1}
assertions: [recovers, idle-hang, no-loss]
duration: 45s
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
