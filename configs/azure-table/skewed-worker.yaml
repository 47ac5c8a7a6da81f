summary: The second worker's clock is ahead by more than a term, so the other's rows look expired to it.
params:
  entity: skewproxy
  interval: 10s # between a worker's rounds; its term is three of these
  partitions: 4
  table: "*Partitions"
  owner: CurrentOwner
  next_owner: NextOwner
  expires: ExpiresAt
  owned_since: OwnedSince
  renewed: LastRenewal
  ahead: 2m
proxies:
  table:
    protocol: azure-table
    ownership: {table: "${table}", owner: "${owner}", next_owner: "${next_owner}", expires: "${expires}", times: ["${owned_since}", "${renewed}"]}
  queue: {protocol: azure-queue}
setup: {proxy: queue, entity: "${entity}"}
clients: 2
start:
  - {client: 1, when: {proxy: table, op: claim, client: 0, partitions: "${partitions}"}}
faults:
  - type: clock-skew
    client_behind: ${-1 * ahead}
    match: {client: 1}
assertions:
  - {type: single-owner, grace: "${0.2 * interval}"}
  - {type: ownership-converges, within: "${9 * interval}", steady: "${4 * interval}"}
until: {proxy: table, op: claim, client: 1}
duration: ${30 * interval}
driver:
  workload: {role: consume, options: {interval: "${interval}"}}
fail_fast: true
