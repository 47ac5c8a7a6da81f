summary: >-
  One Fetch is never answered, though the connection stays open and heartbeats go on. The consumer must time out.
params: {entity: skewproxy, timeout: 70s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
declare: [never-pauses]
faults:
  - type: drop
    side: reply
    match: {op: poll, nth: 1}
assertions:
  - type: idle-hang
    reply_timeout: ${timeout}
until: {op: poll, count: 3}
fail_fast: true
duration: ${timeout + 20s}
driver:
  workload: {role: consume, count: 10}
