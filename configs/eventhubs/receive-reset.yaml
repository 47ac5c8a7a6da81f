summary: The connection is reset in the middle of a backlog.
params: {entity: skewproxy, container: "${entity}", after: 70s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
declare: [consumes-until-stopped]
faults:
  - {type: disconnect, how: reset, match: {proxy: hub, op: deliver, nth: 2}}
assertions:
  - {type: idle-hang, after: "${after}"}
driver:
  workload: {role: consume, count: 4}
  assertions:
    - type: finishes
duration: ${after + 15s}
fail_fast: true
