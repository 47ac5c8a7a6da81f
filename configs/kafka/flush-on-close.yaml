summary: A producer is closed right after its last message, while the broker is slow to answer. The close must flush.
needs: [driver]
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: delay
    by: 1s
    match: {op: publish, nth: 1}
assertions: [recovers, no-loss]
duration: 30s
driver:
  workload: {role: produce, count: 10, options: {flush: close}}
