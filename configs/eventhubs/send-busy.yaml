summary: The namespace is over its throughput limit, and refuses two sends as busy.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: error, code: "com.microsoft:server-busy", match: {op: publish, nth: 2, times: 2}}
assertions:
  - type: no-loss
driver:
  workload: {role: produce, count: 4, interval: 100ms}
  assertions:
    - {type: call-returns, after: 20s}
    - type: finishes
duration: 45s
fail_fast: true
