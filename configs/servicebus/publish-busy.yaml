summary: The broker refuses a run of publishes as server-busy.
params: {entity: skewproxy}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: throttle, match: {op: publish, times: 4}}
assertions:
  - type: recovers
  - type: no-loss
  - {type: retry-storm, op: publish, max: 3, per: 500ms}
fail_fast: true
duration: 3m # the JavaScript SDK waits 30s between tries
driver:
  workload: {role: produce, count: 3, interval: 100ms}
