summary: A message comes twice, and the second copy needs an acknowledgement like the first.
params: {entity: skewproxy, timeout: 4s}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: duplicate
    match: {op: deliver, entity: "${entity}", nth: 1}
assertions:
  - type: lock-renewal
declare: [settles-all]
until: {op: settle, outcome: complete, count: 4}
duration: 10s
driver:
  workload: {role: consume}
