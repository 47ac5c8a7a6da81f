summary: No fault. A consumer reads a few events and checkpoints each.
params: {entity: skewproxy, container: "${entity}", after: 70s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
declare: [consumes-until-stopped]
assertions:
  - {type: idle-hang, after: "${after}"}
driver:
  workload: {role: consume, count: 4}
  assertions:
    - type: finishes
duration: ${after + 15s}
fail_fast: true
