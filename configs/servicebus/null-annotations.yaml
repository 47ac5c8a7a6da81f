summary: Messages come with optional annotations that are null or missing.
params: {entity: skewproxy, lock: 5s, after: 0s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: edit, name: null-key, field: annotations.x-opt-partition-key, value: null, match: {op: deliver, nth: 1}}
  - {type: edit, name: null-source, field: annotations.x-opt-deadletter-source, value: null, match: {op: deliver, nth: 2}}
  - {type: edit, name: no-state, field: annotations.x-opt-message-state, remove: true, match: {op: deliver, nth: 3}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
