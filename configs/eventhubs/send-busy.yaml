summary: The namespace is over its throughput limit, and refuses two sends as busy.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: error, code: "com.microsoft:server-busy", match: {op: publish, nth: 2, times: 2}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 2m
driver:
  workload: {role: produce, count: 4, interval: 100ms}
