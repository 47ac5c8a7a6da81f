summary: The storage account throttles two checkpoints.
params: {entity: skewproxy, container: "${entity}", after: 70s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
declare: [consumes-until-stopped]
faults:
  - {type: throttle, time: 1s, match: {proxy: store, op: settle, times: 2}}
assertions:
  - {type: idle-hang, after: "${after}"}
  - {type: retry-storm, op: settle}
driver:
  workload: {role: consume, count: 4}
  assertions:
    - type: finishes
duration: ${after + 15s}
fail_fast: true
