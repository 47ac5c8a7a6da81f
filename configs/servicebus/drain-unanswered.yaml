summary: A receiver gives back its unused credit, and the broker never confirms it.
needs: [driver]
params: {entity: skewproxy, after: 0s}
proxies:
  bus:
    protocol: servicebus
# The queue is empty, so a silent client can't be busy with a message.
setup: {entity: "${entity}"}
declare: [never-pauses]
faults:
  - type: drop
    side: reply
    match: {op: drain, nth: 1}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: drain, count: 2}
fail_fast: true
duration: 70s
driver:
  workload: {role: consume, options: {drains: "yes"}}
  assertions: [{type: call-returns, after: "${after}"}]
