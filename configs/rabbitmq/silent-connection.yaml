summary: A consumer's connection goes silent, with neither a close nor a reset.
params: {entity: skewproxy, after: 0s, heartbeat: 5s}
proxies:
  rabbit:
    protocol: amqp091
    heartbeat: ${heartbeat} # what the broker proposes; a client that asks for longer is given its time
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    how: silence
    match: {op: deliver, nth: 2}
assertions: [recovers, {type: idle-hang, after: "${after}"}]
duration: 60s
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
