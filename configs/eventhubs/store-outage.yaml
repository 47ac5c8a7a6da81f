summary: The checkpoint store fails eight ownership listings in a row, more than a storage SDK's retries cover.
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
  - {type: error, code: InternalError, match: {proxy: store, op: list, group: "*", nth: 3, times: 8}}
assertions:
  - type: recovers
  # Java's storage SDK backs off for up to about 30s, whatever the interval.
  - {type: ownership-converges, within: "${15 * interval + 30s}", steady: "${3 * interval}"}
driver:
  workload: {role: consume, options: {balance_interval: "${interval}"}}
# Two listings succeed before the outage. A third shows that the balancing loop outlived it.
until: {proxy: store, op: list, group: "*", count: 3}
duration: ${45 * interval + 4m} # Python's storage SDK takes about 3m over eight failures
fail_fast: true
