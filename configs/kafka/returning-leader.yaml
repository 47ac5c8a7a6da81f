summary: >-
  A partition has no leader when a consumer starts, and gets one a little later. No error says so, and the consumer must
  ask again by itself.
params: {entity: skewproxy, time: 10s}
proxies:
  kafka:
    protocol: kafka
    broker: {partitions: 3}
setup: {entity: "${entity}", messages: 9, partitions: 3}
faults:
  - type: edit
    field: leader_id
    value: -1
    match: {native: Metadata, partition: "1", lasting: "${time}"}
assertions: [recovers]
duration: ${time + 30s}
driver:
  workload: {role: consume, handler: 50ms}
