summary: A publish is lost, the next is confirmed, and then the connection is reset. Confirms must be matched by their tags.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: drop
    match: {op: publish, nth: 1}
  - type: disconnect
    how: reset
    match: {op: publish, nth: 3}
assertions:
  - type: no-loss
duration: 20s
driver:
  workload: {role: produce, count: 3, interval: 1s}
  assertions: [{type: call-returns, after: "${after}"}]
