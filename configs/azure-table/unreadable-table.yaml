summary: An owner can no longer read the table, while its queues still work. The other worker takes its rows when they expire.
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
  # The failures begin once the second worker has arrived.
  - type: delay
    name: arrival
    by: 1ms
    match: {proxy: table, op: list, group: "*", client: 1, nth: 1}
  - type: error
    code: OperationTimedOut
    match: {proxy: table, op: list, group: "*", client: 0, following: arrival}
assertions:
  - {type: single-owner, grace: "${0.2 * interval}"}
# The run goes on for longer than the longest pause between two polls.
until: {proxy: table, op: claim, client: 1, partitions: "${partitions}", then: "${4 * interval}"}
duration: ${30 * interval}
driver:
  workload: {role: consume, options: {interval: "${interval}"}}
fail_fast: true
