summary: A publish reaches no queue. The broker returns it if it is mandatory, and confirms it either way.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: error
    code: NO_ROUTE
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, count: 3}
