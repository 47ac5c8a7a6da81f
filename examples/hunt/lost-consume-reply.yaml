summary: The reply to basic.consume never comes, though heartbeats go on.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, count: 4}
faults:
  - type: drop
    side: reply
    match: {op: subscribe, native: basic.consume, nth: 1}
fail_fast: true
