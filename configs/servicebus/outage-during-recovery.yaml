summary: The namespace goes away, and again just as the client opens its next receiver.
params: {entity: skewproxy, lock: 5s, after: 0s, outage: 5s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: outage, name: first-outage, time: "${outage}", match: {op: deliver, nth: 2}}
  - {type: outage, name: second-outage, time: "${outage}", match: {op: subscribe, following: first-outage}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
