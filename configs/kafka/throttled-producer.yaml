summary: A producer is over its quota. Three Produce responses carry a throttle, and the broker reads nothing meanwhile.
needs: [confirms]
params: {entity: skewproxy, time: 500ms}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: throttle
    time: ${time}
    mute: true
    match: {op: publish, times: 3}
assertions:
  - recovers
  - no-loss
  - {type: honours-throttle, level: warn}
duration: 30s
driver:
  workload: {role: produce, count: 25, interval: 100ms}
