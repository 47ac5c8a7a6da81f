summary: Tokens stop working long before their expiry, as when the client's clock is behind, and the broker ends their links.
params: {entity: skewproxy, lock: 5s, after: 0s, token_life: 8s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}", token_life: "${token_life}"}
setup: {entity: "${entity}", messages: 3}
faults:
  # This only marks the detach, so that recovery is tested after it.
  - {type: delay, by: 1ms, side: reply, match: {op: close, native: detach, after: "${token_life}", nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
