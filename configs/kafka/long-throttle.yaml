summary: A consumer is over its quota. Two Fetches are throttled for seconds, and the broker reads nothing meanwhile.
params: {entity: skewproxy, time: 3s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 3}
faults:
  - type: throttle
    time: ${time}
    mute: true
    match: {op: poll, times: 2}
assertions:
  - recovers
  - idle-hang
  - {type: honours-throttle, level: warn}
duration: ${2 * time + 30s}
driver:
  workload: {role: consume, handler: 50ms}
  declare: [consumes-until-stopped]
