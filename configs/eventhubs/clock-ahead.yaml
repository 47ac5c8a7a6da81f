summary: A second consumer joins with its clock ahead of the store's, so all ownership looks older to it than it is.
needs: [consumer, checkpoints]
params: {entity: skewproxy, container: "${entity}", interval: 10s, skew: 20s}
proxies:
  hub: {protocol: servicebus, shared: true}
  store: {protocol: azure-blob}
setup:
  - {proxy: hub, entity: "${entity}", partitions: 4}
  - {proxy: store, entity: "${container}"}
clients: 2
start:
  - {client: 1, when: {proxy: store, op: claim, client: 0, partitions: 4}}
faults:
  - {type: clock-skew, client_behind: "${-1 * skew}", match: {proxy: store, client: 1}}
assertions:
  - {type: ownership-converges, within: "${15 * interval}", steady: "${10 * interval}"}
driver:
  workload: {role: consume, options: {balance_interval: "${interval}"}}
duration: ${35 * interval}
fail_fast: true
