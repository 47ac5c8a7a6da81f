summary: The connection is reset as a Fetch response with records is on its way.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: disconnect
    how: reset
    side: reply
    match: {op: poll, nth: 1}
assertions:
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 10, handler: 0s}
  declare: [consumes-until-stopped]
  assertions: [{type: finishes}, {type: no-loss}]
