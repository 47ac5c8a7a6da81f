summary: The only broker shuts down for some seconds while a consumer has work left.
params: {entity: skewproxy, time: 5s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 10}
faults:
  - type: outage
    how: close
    time: ${time}
    match: {op: deliver}
assertions: [recovers, idle-hang, no-loss]
duration: ${time + 30s}
driver:
  workload: {role: consume, handler: 50ms}
