summary: A consumer is over its quota. Two Fetches are throttled for seconds, and the broker reads nothing meanwhile.
params: {entity: skewproxy, time: 3s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: throttle
    time: ${time}
    mute: true
    match: {op: poll, times: 2}
assertions:
  - type: idle-hang
  - type: honours-throttle
    level: warn
until: {op: poll, count: 4}
duration: ${2 * time + 30s}
driver:
  workload: {role: consume}
  declare: [consumes-until-stopped]
