summary: "The first completion is refused: the broker has lost the lock."
needs: [acknowledgements]
params: {entity: skewproxy, lock: 5s, after: 0s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: error, code: "com.microsoft:message-lock-lost", match: {op: settle, outcome: complete, nth: 1}}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 60s
driver:
  workload: {role: consume, count: 4}
  assertions: [{type: call-returns, after: "${after}"}]
