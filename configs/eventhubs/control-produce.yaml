summary: No fault. A producer sends a few events.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
assertions:
  - type: no-loss
driver:
  workload: {role: produce, count: 4, interval: 100ms}
  assertions:
    - {type: call-returns, after: 20s}
    - type: finishes
duration: 45s
fail_fast: true
