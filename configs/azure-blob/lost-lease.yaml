summary: A worker is told once that it has lost the lease on its partition, whose queue still has a backlog.
params: {entity: skewproxy, after: 25s}
proxies:
  store: {protocol: azure-blob}
  queue: {protocol: azure-queue}
setup:
  - {proxy: store, entity: "${entity}"}
  - {proxy: queue, entity: "${entity}", messages: 100}
faults:
  - {type: error, code: LeaseIdMismatchWithLeaseOperation, match: {proxy: store, op: renew, nth: 1}}
assertions:
  - {type: idle-hang, after: "${after}"}
driver:
  workload: {role: consume}
duration: 35s
fail_fast: true
