summary: >-
  Fetch responses carry a negative throttle time, which the field is able to hold and a client must take as none.
params: {entity: skewproxy, time: -1ms}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: throttle
    time: ${time}
    match: {op: poll, times: 3}
assertions:
  - type: idle-hang
until: {op: poll, count: 5}
duration: 30s
driver:
  workload: {role: consume}
  declare: [consumes-until-stopped]
