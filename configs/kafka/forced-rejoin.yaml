summary: A heartbeat is told that the group has gone on to a new generation. The member must join again.
params: {entity: skewproxy, code: ILLEGAL_GENERATION}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 3}
declare: [consumes-until-stopped]
faults:
  - type: error
    code: ${code}
    match: {op: heartbeat, nth: 2}
assertions:
  - type: idle-hang
until: {op: heartbeat, count: 4}
fail_fast: true
duration: 30s
driver:
  workload: {role: consume}
