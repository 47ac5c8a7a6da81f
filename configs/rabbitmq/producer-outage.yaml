summary: The broker is down for a time under a publisher.
params: {entity: skewproxy, lasts: 4s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: outage
    time: ${lasts}
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, interval: 500ms}
