summary: >-
  A Fetch response with records never comes, though the connection stays open and heartbeats go on. The consumer must time
  out.
params: {entity: skewproxy, timeout: 70s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: drop
    match: {op: deliver, nth: 1}
assertions:
  - recovers
  - {type: idle-hang, reply_timeout: "${timeout}"}
fail_fast: true
duration: ${timeout + 20s}
driver:
  workload: {role: consume, handler: 50ms}
