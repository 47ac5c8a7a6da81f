summary: The consumer freezes with an event in hand, for longer than ownership lasts in the Go and JavaScript SDKs.
needs: [checkpoints]
params: {entity: skewproxy, container: "${entity}", after: 0s, pause: 65s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: pause-client, time: "${pause}", match: {proxy: hub, op: deliver, nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 5}
