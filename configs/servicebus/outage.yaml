summary: The namespace goes away for a few seconds in the middle of a backlog.
params: {entity: skewproxy, lock: 5s, after: 0s, outage: 5s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: outage, time: "${outage}", match: {op: deliver, nth: 2}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
