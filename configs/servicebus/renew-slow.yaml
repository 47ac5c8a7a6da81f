summary: Every renewal takes a while to reach the broker.
params: {entity: skewproxy, lock: 15s, delay: 1500ms}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - type: delay
    by: ${delay}
    match: {op: renew}
assertions:
  - type: lock-renewal
until: {op: settle, outcome: complete}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, count: 1, handler: "${1.2 * lock}"}
  declare: [settles-all]
