summary: A heartbeat is told that the group has gone on to a new generation. The member must join again.
params: {entity: skewproxy, code: ILLEGAL_GENERATION}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 3}
faults:
  - type: error
    code: ${code}
    match: {op: heartbeat, nth: 2}
assertions: [recovers, idle-hang]
fail_fast: true
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
