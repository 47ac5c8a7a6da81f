summary: A consumer loses its connection, and the broker turns the next ones away while it starts again.
params: {entity: skewproxy, max: 10}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    match: {op: deliver, entity: "${entity}", nth: 2}
  - type: error
    code: INTERNAL_ERROR
    match: {native: connection.open, nth: 2, times: 20}
assertions:
  - {type: retry-storm, op: connect, max: "${max}", per: 1s}
until: {op: connect, count: 3, then: 3s}
duration: 20s
driver:
  workload: {role: consume, handler: 100ms}
