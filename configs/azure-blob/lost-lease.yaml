summary: A worker is told once that it has lost the lease on its partition, whose queue still has a backlog.
params: {entity: skewproxy, after: 0s}
proxies:
  store: {protocol: azure-blob}
  queue: {protocol: azure-queue}
setup:
  - {proxy: store, entity: "${entity}"}
  - {proxy: queue, entity: "${entity}", messages: 6}
faults:
  - {type: error, code: LeaseIdMismatchWithLeaseOperation, match: {proxy: store, op: renew, nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
driver:
  workload: {role: consume}
duration: 2m
fail_fast: true
