summary: The broker closes a publisher's channel while a confirm is pending.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}"}
faults:
  - type: detach
    scope: channel
    match: {op: publish, nth: 2}
assertions:
  - type: no-loss
duration: 20s
driver:
  workload: {role: produce, count: 3}
  assertions: [{type: call-returns, after: "${after}"}]
