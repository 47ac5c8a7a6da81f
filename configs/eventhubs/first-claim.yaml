summary: Two consumers both see a partition with no owner, and both claim it. Only one may win.
params: {entity: skewproxy, container: "${entity}", interval: 10s}
needs: [checkpoints]
proxies:
  hub: {protocol: servicebus, shared: true}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 1}
  - {proxy: store, entity: "${container}"}
clients: 2
start:
  - {client: 1, when: {proxy: store, op: claim, client: 0, side: request}}
faults:
  # The first consumer's claim waits until the second has listed, found no owner and won.
  - type: hold
    until: {proxy: store, op: claim, client: 1}
    at_most: 1m
    match: {proxy: store, op: claim, client: 0, nth: 1}
assertions: [single-owner]
driver:
  workload: {role: consume, options: {balance_interval: "${interval}"}}
until: {proxy: store, op: claim, client: 0, side: reply, then: "${2 * interval}"}
duration: 2m
fail_fast: true
