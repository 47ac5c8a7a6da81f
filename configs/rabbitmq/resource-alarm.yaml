summary: A memory alarm blocks a publisher for a time. Its publishes are late, not lost.
params: {entity: skewproxy, lasts: 3s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: block
    lasts: ${lasts}
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss, no-duplicates]
duration: 60s
driver:
  workload: {role: produce, count: 3}
