summary: The client is told to stop with a message in hand, as in a deployment, and is started again.
params: {entity: skewproxy, lock: 5s, after: 0s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: stop-client, match: {op: deliver, nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, handler: 200ms}
  assertions: [{type: call-returns, after: "${after}"}]
