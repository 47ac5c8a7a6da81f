summary: The service is too busy to open a partition for reading at the first try.
params: {entity: skewproxy, container: "${entity}", after: 70s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
declare: [consumes-until-stopped]
faults:
  - {type: error, code: "com.microsoft:server-busy", match: {proxy: hub, op: subscribe, nth: 1}}
assertions:
  - {type: idle-hang, after: "${after}"}
driver:
  workload: {role: consume, count: 4}
  assertions:
    - type: finishes
duration: ${after + 15s}
fail_fast: true
