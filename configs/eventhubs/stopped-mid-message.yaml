summary: The consumer is told to stop with an event in hand, as in a deployment, and is started again.
params: {entity: skewproxy, container: "${entity}"}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: stop-client, match: {proxy: hub, op: deliver, nth: 1}}
assertions:
  # The next process may wait for the last one's ownership to expire: 3m in Python's SDK.
  - {type: recovers, patience: 4m}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, handler: 200ms}
