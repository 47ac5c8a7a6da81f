summary: The client's clock is behind the broker's while it holds a session.
needs: [acknowledgements, slow-handler]
params: {entity: skewproxy, skew: 55s, lock: 15s, session: s1}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1, session: "${session}"}
faults:
  - type: clock-skew
    client_behind: ${skew}
assertions:
  - type: recovers
  - type: lock-renewal
until: {op: settle, outcome: complete}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, count: 1, handler: "${1.2 * lock}", options: {session: "${session}"}}
  declare: [settles-all]
