summary: A second worker asks for a partition, and three times the owner's renewal has made its ETag stale by then.
params:
  entity: skewproxy
  interval: 10s # between a worker's rounds; its term is three of these
  partitions: 4
  table: "*Partitions"
  owner: CurrentOwner
  next_owner: NextOwner
  expires: ExpiresAt
proxies:
  table:
    protocol: azure-table
    ownership: {table: "${table}", owner: "${owner}", next_owner: "${next_owner}", expires: "${expires}"}
  queue: {protocol: azure-queue}
setup: {proxy: queue, entity: "${entity}"}
clients: 2
start:
  - {client: 1, when: {proxy: table, op: claim, client: 0, partitions: "${partitions}"}}
faults:
  - type: hold
    until: {proxy: table, op: claim, client: 0, quiet: "${0.1 * interval}"}
    at_most: ${3 * interval}
    match: {proxy: table, op: claim, client: 1, times: 3}
assertions:
  - {type: single-owner, grace: "${0.2 * interval}"}
  - {type: ownership-converges, within: "${9 * interval}", steady: "${4 * interval}"}
until: {proxy: table, op: claim, client: 1}
duration: ${30 * interval}
driver:
  workload: {role: consume, options: {interval: "${interval}"}}
fail_fast: true
