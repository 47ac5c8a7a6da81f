summary: The connection is reset under a send.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: disconnect, how: reset, match: {op: publish, nth: 2}}
assertions:
  - type: no-loss
driver:
  workload: {role: produce, count: 4, interval: 100ms}
  assertions:
    - {type: call-returns, after: 20s}
    - type: finishes
duration: 45s
fail_fast: true
