summary: The broker closes a publisher's channel while a confirm is pending.
needs: [confirms]
params: {entity: skewproxy, after: 30s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: detach
    scope: channel
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: 60s
driver:
  workload: {role: produce, interval: 300ms}
  assertions: [{type: call-returns, after: "${after}"}]
