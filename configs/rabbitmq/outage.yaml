summary: The broker is down for a time under a consumer.
params: {entity: skewproxy, lasts: 8s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    time: ${lasts}
    match: {op: deliver, nth: 2}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
