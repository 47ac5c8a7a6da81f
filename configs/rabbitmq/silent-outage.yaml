summary: A consumer's connection goes silent, and its first attempt to connect again fails too.
params: {entity: skewproxy, heartbeat: 5s}
proxies:
  rabbit:
    protocol: amqp091
    heartbeat: ${heartbeat} # what the broker proposes; a client that asks for longer is given its time
setup: {entity: "${entity}", messages: 3}
faults:
  - type: disconnect
    how: silence
    match: {op: deliver, nth: 2}
  - type: disconnect
    how: reset
    match: {op: connect, following: disconnect, nth: 1}
assertions: [recovers, idle-hang]
duration: 4m
driver:
  workload: {role: consume, handler: 100ms}
  declare: [consumes-until-stopped]
