summary: A consumer's connection goes silent, with neither a close nor a reset.
params: {entity: skewproxy, after: 35s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    how: silence
    match: {op: deliver, entity: "${entity}", nth: 2}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, messages: 3}
duration: 45s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
