summary: The service ends the sending link under an event, which is lost, and then the link that replaces it.
params: {entity: skewproxy}
proxies:
  hub: {protocol: servicebus}
setup: {entity: "${entity}", partitions: 2}
faults:
  - {type: detach, code: "amqp:link:detach-forced", match: {op: publish, nth: 2, times: 2}}
assertions:
  - type: recovers
  - type: no-loss
fail_fast: true
duration: 2m
driver:
  workload: {role: produce, count: 4, interval: 100ms}
