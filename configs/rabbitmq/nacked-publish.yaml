summary: The broker nacks a publish, as a full queue does.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: error
    code: nack
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3}
