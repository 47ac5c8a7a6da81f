summary: The broker is down for a time, and goes down again just as its consumer subscribes anew.
params: {entity: skewproxy, lasts: 4s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: outage
    time: ${lasts}
    match: {op: deliver, nth: 2}
  - type: outage
    time: ${lasts}
    match: {op: subscribe, following: outage, nth: 1}
assertions: [recovers, idle-hang]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
