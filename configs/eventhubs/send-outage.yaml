summary: The namespace goes away for a few seconds under a send.
params: {entity: skewproxy, outage: 5s}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: outage, time: "${outage}", match: {op: publish, nth: 2}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 4, interval: 100ms}
