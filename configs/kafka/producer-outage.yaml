summary: The only broker goes away for some seconds while a producer is writing to it.
needs: [confirms]
params: {entity: skewproxy, time: 4s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: outage
    time: ${time}
    match: {op: publish, nth: 2}
assertions: [recovers, no-loss]
duration: ${time + 30s}
driver:
  workload: {role: produce, interval: 100ms}
