summary: A completion seems to succeed and never reaches the broker, so the message comes back.
params: {entity: skewproxy, lock: 3s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - type: drop-delete
    match: {nth: 1}
assertions:
  - {type: redelivery-loop, max: 3}
fail_fast: true
until: {op: settle, outcome: complete, side: request, count: 2, then: 1s}
duration: 30s
driver:
  workload: {role: consume, count: 0}
