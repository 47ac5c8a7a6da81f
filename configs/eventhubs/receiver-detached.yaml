summary: The service ends a receiving link in the middle of a backlog, and then the one that replaces it.
params: {entity: skewproxy, container: "${entity}", after: 0s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: detach, code: "amqp:link:detach-forced", match: {proxy: hub, op: deliver, nth: 2, times: 2}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume, count: 5}
