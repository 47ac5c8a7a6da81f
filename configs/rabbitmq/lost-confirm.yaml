summary: A message is stored and its confirm never comes, though later ones do.
needs: [confirms]
params: {entity: skewproxy, after: 0s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: drop
    side: reply
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, interval: 300ms}
  assertions: [{type: call-returns, after: "${after}"}]
