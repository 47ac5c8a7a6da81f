summary: No fault. A producer sends a few events.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 45s
driver:
  workload: {role: produce, count: 4, interval: 100ms}
