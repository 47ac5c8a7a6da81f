summary: The client's clock is behind the broker's, so a lock seems to last longer than it does.
needs: [acknowledgements, slow-handler]
params: {entity: skewproxy, skew: 55s, lock: 15s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - type: clock-skew
    client_behind: ${skew}
assertions:
  - type: recovers
  - type: lock-renewal
until: {op: settle, outcome: complete, then: 1s}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, count: 1, handler: "${1.2 * lock}"}
  declare: [settles-all]
