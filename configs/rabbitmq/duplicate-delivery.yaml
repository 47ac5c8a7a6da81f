summary: A message comes twice, and the second copy needs an acknowledgement like the first.
needs: [acknowledgements]
params: {entity: skewproxy, timeout: 4s}
proxies:
  rabbit:
    protocol: amqp091
    broker: {consumer_timeout: "${timeout}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: duplicate
    match: {op: deliver, nth: 1}
assertions: [recovers, lock-renewal]
declare: [settles-all]
duration: 60s
driver:
  workload: {role: consume}
