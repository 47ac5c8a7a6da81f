summary: >-
  One of a topic's partitions has no leader when a producer starts. It may wait or use the others, and must lose nothing.
params: {entity: skewproxy, time: 10s}
proxies:
  kafka:
    protocol: kafka
    broker: {partitions: 3}
setup: {entity: "${entity}", partitions: 3}
faults:
  - type: edit
    field: leader_id
    value: -1
    match: {native: Metadata, partition: "1", lasting: "${time}"}
assertions: [recovers, no-loss]
duration: ${time + 30s}
driver:
  workload: {role: produce, interval: 100ms}
