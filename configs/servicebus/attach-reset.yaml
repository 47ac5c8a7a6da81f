summary: The connection is reset while a producer attaches its first link, before the message is on the wire. The send must be retried.
needs: [publisher]
params: {entity: skewproxy}
proxies:
  bus: {protocol: servicebus}
setup: {entity: "${entity}"}
faults:
  - {type: disconnect, how: reset, match: {native: attach, nth: 1}}
assertions: [recovers, no-loss]
duration: 90s
driver:
  workload: {role: produce, count: 3, interval: 100ms}
  assertions: [call-retries]
