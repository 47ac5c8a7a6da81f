version: 1
summary: Uses every key of the top level, and most of those below it.
params: {entity: orders, skew: 55s, lock: 4s}
proxies:
  bus:
    protocol: servicebus
    listen: 127.0.0.1:0
    tls: false
    broker: {lock: "${lock}"}
setup: {proxy: bus, entity: "${entity}", messages: 1}
clients: 1
start: [{client: 0, after: 10ms}]
env: {BUS: "${SERVICEBUS_CONNECTION_STRING}"}
declare: [consumes-until-stopped]
faults:
  - {type: clock-skew, client_behind: "${skew}", drift: 1ms/s}
  - {type: delay, name: slow-token, by: 1ms..20ms, side: reply, match: {proxy: bus, client: 0, op: auth, native: put-token, times: 1}}
  - {type: hold, at_most: 1s, until: {op: renew, quiet: 10ms}, min_fired: 0, match: {op: publish, entity: "ord*", per: message, nth: 2, every: 3}}
  - {type: error, code: "503", min_fired: 0, match: {op: renew, probability: 0.5, after: 1m, for: 10s}}
  - {type: latency, latency: 1, jitter: 0, stream: downstream, toxicity: 1}
assertions:
  - type: lock-renewal
  - {type: idle-hang, after: 30s}
  - {type: retry-storm, level: warn, op: renew, max: 5, per: 1s}
until: {op: settle, side: reply}
fail_fast: false
duration: ${5 * lock}
driver:
  workload: {role: consume, count: 1, handler: 6s, options: {strategy: fragile}}
  declare: [settles-all]
  assertions: [{type: finishes}]
