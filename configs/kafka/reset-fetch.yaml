summary: The connection is reset as a Fetch response with records is on its way.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: disconnect
    how: reset
    match: {op: deliver, nth: 1}
assertions: [recovers, idle-hang, no-loss]
duration: 30s
driver:
  workload: {role: consume, handler: 50ms}
