summary: The namespace goes away, and again just as the consumer opens its partition anew.
params: {entity: skewproxy, container: "${entity}", after: 0s, outage: 5s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: outage, name: first-outage, time: "${outage}", match: {proxy: hub, op: deliver, nth: 2}}
  - {type: outage, name: second-outage, time: "${outage}", match: {proxy: hub, op: subscribe, following: first-outage}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume, count: 5}
