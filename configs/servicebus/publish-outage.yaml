summary: The namespace goes away for a few seconds with a publish on its way.
params: {entity: skewproxy, outage: 5s}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: outage, time: "${outage}", match: {op: publish, nth: 2}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
