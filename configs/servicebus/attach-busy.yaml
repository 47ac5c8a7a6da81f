summary: The first attempt to open a receiver is refused as server-busy.
params: {entity: skewproxy, lock: 5s, after: 0s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: error, match: {op: subscribe, nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
