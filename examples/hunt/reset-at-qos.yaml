summary: The connection is reset while the consumer sets its prefetch.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, count: 4}
faults:
  - type: disconnect
    match: {native: basic.qos, nth: 1}
fail_fast: true
