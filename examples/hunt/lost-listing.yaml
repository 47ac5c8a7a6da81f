summary: The checkpoint store never answers the first listing.
params: {entity: skewproxy, container: "${entity}", after: 0s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 5}
faults:
  - type: drop
    side: reply
    match: {proxy: store, op: list, native: ListBlobs, nth: 1}
