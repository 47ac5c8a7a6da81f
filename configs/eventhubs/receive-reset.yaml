summary: The connection is reset in the middle of a backlog.
params: {entity: skewproxy, container: "${entity}", after: 0s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: disconnect, how: reset, match: {proxy: hub, op: deliver, nth: 2}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 5}
