summary: A consumer is killed just after a delivery, and again just after an acknowledgement.
params: {entity: skewproxy}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 5}
faults:
  - type: kill-client
    match: {op: deliver, nth: 2}
  - type: kill-client
    match: {op: settle, following: kill-client, nth: 2}
assertions: [recovers]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
