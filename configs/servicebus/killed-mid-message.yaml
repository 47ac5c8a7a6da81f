summary: The client is killed just after a delivery, and again just after a completion.
params: {entity: skewproxy, lock: 5s, after: 0s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: kill-client, name: after-delivery, match: {op: deliver, nth: 1}}
  # The settlement still reaches the broker. Some SDKs ask for no reply to it.
  - {type: kill-client, name: after-settlement, match: {op: settle, outcome: complete, nth: 2}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume}
  assertions: [{type: call-returns, after: "${after}"}]
