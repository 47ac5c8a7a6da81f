summary: The consumer is killed just after a delivery, and again just after a checkpoint.
needs: [checkpoints]
params: {entity: skewproxy, container: "${entity}"}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1, messages: 4}
  - {proxy: store, entity: "${container}"}
faults:
  - {type: kill-client, name: after-delivery, match: {proxy: hub, op: deliver, nth: 1}}
  - {type: kill-client, name: after-checkpoint, side: reply, match: {proxy: store, op: settle, nth: 2}}
assertions:
  # The next process may wait for the last one's ownership to expire: 3m in Python's SDK.
  - {type: recovers, patience: 4m}
fail_fast: true
duration: 5m
driver:
  workload: {role: consume}
