summary: A second consumer joins in lockstep with the first, whose renewals change the ETags before a slow claim lands.
needs: [consumer, checkpoints]
params: {entity: skewproxy, container: "${entity}", interval: 10s}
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
  # The newcomer lists ownership just after the first consumer has renewed all that it owns,
  - type: hold
    until: {proxy: store, op: claim, client: 0, quiet: "${0.1 * interval}"}
    at_most: ${5 * interval}
    match: {proxy: store, op: list, group: "*", client: 1}
  # so its first write lands in time, and its second after the next renewal.
  - type: delay-etag
    write: ${0.7 * interval}
    match: {proxy: store, op: claim, client: 1}
  # That order holds even if a busy machine makes the renewal late.
  - type: hold
    name: await-renewal
    side: reply
    until: {proxy: store, op: claim, client: 0}
    at_most: ${5 * interval}
    match: {proxy: store, op: claim, client: 1}
assertions:
  - {type: ownership-converges, within: "${22 * interval}", steady: "${4 * interval}"}
driver:
  workload: {role: consume, options: {balance_interval: "${interval}"}}
until: {proxy: store, op: claim, client: 1, partitions: 2}
duration: ${45 * interval}
fail_fast: true
