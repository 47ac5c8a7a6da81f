summary: The connection to the group's coordinator goes silent at a heartbeat.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 20}
assertions: [recovers, idle-hang]
duration: 30s
driver:
  workload: {role: consume, count: 21, handler: 150ms}
faults:
  - type: drop
    side: reply
    match: {op: heartbeat, native: Heartbeat, nth: 1}
fail_fast: true
