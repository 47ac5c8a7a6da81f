summary: A consumer loses its connection, and the broker turns the next ones away while it starts again.
params: {entity: skewproxy, max: 10}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    match: {op: deliver, nth: 2}
  - type: error
    code: INTERNAL_ERROR
    match: {native: connection.open, following: disconnect, lasting: 4s}
assertions: [recovers, {type: retry-storm, op: connect, max: "${max}", per: 1s}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
