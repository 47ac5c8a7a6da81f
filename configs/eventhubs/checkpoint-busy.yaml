summary: The storage account throttles two checkpoints.
needs: [checkpoints]
params: {entity: skewproxy, container: "${entity}", after: 0s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: throttle, time: 1s, match: {proxy: store, op: settle, times: 2}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
  - {type: retry-storm, op: settle}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 5}
