summary: A claim succeeds and its answer is lost, so the retry meets an ETag that the consumer itself has changed.
needs: [consumer, checkpoints]
params: {entity: skewproxy, container: "${entity}", interval: 10s}
proxies:
  hub: {protocol: servicebus}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 4, messages: 4}
  - {proxy: store, entity: "${container}"}
declare: [consumes-until-stopped]
faults:
  - {type: disconnect, how: reset, side: reply, match: {proxy: store, op: claim, nth: 3}}
assertions:
  - type: recovers
  # Python's storage SDK waits about 18s before its first retry, whatever the interval.
  - {type: ownership-converges, within: "${15 * interval + 15s}", steady: "${3 * interval}"}
driver:
  workload: {role: consume, options: {balance_interval: "${interval}"}}
until: {proxy: store, op: claim, outcome: acquire, partitions: 4}
duration: ${45 * interval + 30s}
fail_fast: true
