summary: The service ends the sending link under an event, which is lost, and then the link that replaces it.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: detach, code: "amqp:link:detach-forced", match: {op: publish, nth: 2, times: 2}}
assertions:
  - type: no-loss
driver:
  workload: {role: produce, count: 4, interval: 100ms}
  assertions:
    - {type: call-returns, after: 20s}
    - type: finishes
duration: 45s
fail_fast: true
