summary: Transfers and dispositions are dropped, delayed and duplicated, both ways.
params: {entity: skewproxy, tap: ""}
proxies:
  broker: {protocol: amqp10, upstream: "127.0.0.1:5672"}
env: {AMQP_URL: "amqp://guest:guest@${tap}"}
faults:
  # Messages 2, 202, 402, 602 and 802 have 1 MiB.
  - {type: drop, match: {op: publish, nth: 2}}
  - {type: duplicate, match: {op: publish, nth: 202}}
  - {type: delay, by: 50ms, match: {op: publish, nth: 402}}

  - {type: drop, match: {op: publish, every: 31, times: 30}}
  - {type: delay, by: 1ms..20ms, match: {op: publish, every: 17}}
  - {type: duplicate, match: {op: publish, every: 23}}
  - {type: drop, side: reply, match: {op: publish, every: 41, times: 20}}
  - {type: delay, side: reply, by: 1ms..20ms, match: {op: publish, every: 13}}
  - {type: duplicate, side: reply, match: {op: publish, every: 29}}
  # These end before the client's last message, after which it attaches again.
  - {type: drop, match: {op: deliver, every: 7, times: 130}}
  - {type: delay, by: 1ms..20ms, match: {op: deliver, every: 19}}
  - {type: duplicate, match: {op: deliver, every: 11}}
  - {type: drop, match: {op: settle, every: 37}}
  - {type: delay, by: 1ms..20ms, match: {op: settle, every: 5}}
  - {type: duplicate, match: {op: settle, every: 3}}
assertions:
  - type: finishes
duration: 120s
