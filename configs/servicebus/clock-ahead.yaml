summary: The client's clock is ahead of the broker's, so every lock seems to have lapsed already.
needs: [acknowledgements, slow-handler]
params: {entity: skewproxy, ahead: 20s, lock: 15s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - type: clock-skew
    client_behind: ${-1 * ahead}
assertions:
  - type: recovers
  - type: lock-renewal
  - {type: retry-storm, op: renew, max: 10, per: 3s}
until: {op: settle, outcome: complete}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, count: 1, handler: "${1.2 * lock}"}
  declare: [settles-all]
