summary: Nothing goes wrong. A second worker joins, and the two share the partitions.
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
assertions:
  - {type: single-owner, grace: "${0.2 * interval}"}
  - {type: ownership-converges, within: "${9 * interval}", steady: "${4 * interval}"}
until: {proxy: table, op: claim, client: 1}
duration: ${30 * interval}
driver:
  workload: {role: consume, options: {interval: "${interval}"}}
fail_fast: true
