summary: The reply to a receiver's attach never comes.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 4}
  declare: [settles-all]
faults:
  - type: drop
    side: reply
    match: {op: subscribe, native: attach, nth: 1}
fail_fast: true
