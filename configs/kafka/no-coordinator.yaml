summary: The cluster has no coordinator for the group yet when a consumer first asks.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 5}
faults:
  - type: error
    code: COORDINATOR_NOT_AVAILABLE
    match: {native: FindCoordinator, times: 2}
assertions: [recovers, idle-hang]
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
