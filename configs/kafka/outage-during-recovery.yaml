summary: The broker crashes, and crashes again just as the consumer is getting its records once more.
params: {entity: skewproxy, time: 4s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: outage
    time: ${time}
    match: {op: deliver, times: 2}
assertions: [recovers, idle-hang, no-loss]
duration: ${2 * time + 90s}
driver:
  workload: {role: consume, handler: 50ms}
