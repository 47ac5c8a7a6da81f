summary: The broker renews a lock, and its answer never comes.
needs: [acknowledgements, slow-handler]
params: {entity: skewproxy, lock: 15s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - type: drop
    side: reply
    match: {op: renew, nth: 1}
assertions:
  - type: recovers
  - type: lock-renewal
until: {op: settle, outcome: complete}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, count: 1, handler: "${1.8 * lock}"}
  declare: [settles-all]
