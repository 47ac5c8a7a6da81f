summary: A publish is refused because the queue is full.
params: {entity: skewproxy}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: error, code: "amqp:resource-limit-exceeded", match: {op: publish, nth: 1}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 60s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
