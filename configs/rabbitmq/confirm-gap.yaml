summary: A publish is lost, the next is confirmed, and then the connection is reset. Confirms must be matched by their tags.
needs: [confirms]
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit:
    protocol: amqp091
    heartbeat: 10s
setup: {entity: "${entity}"}
faults:
  - type: drop
    match: {op: publish, nth: 1}
  # The reset takes the second confirm. A client that sends nothing until the
  # first publish is confirmed meets it at a heartbeat.
  - type: disconnect
    how: reset
    side: reply
    match: {op: [publish, heartbeat], nth: 2}
assertions: [recovers, no-loss]
duration: 2m
driver:
  workload: {role: produce, interval: 300ms}
  assertions: [{type: call-returns, after: "${after}"}]
