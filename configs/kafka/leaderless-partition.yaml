summary: >-
  One of a topic's partitions has no leader when a consumer starts. It must not join its group over and over, which stops
  the other partitions too. Then the leaders are elected afresh, and it must read them all.
params: {entity: skewproxy, time: 45s}
proxies:
  kafka:
    protocol: kafka
    broker: {partitions: 3}
setup: {entity: "${entity}", messages: 9, partitions: 3}
faults:
  - name: leaderless
    type: edit
    field: leader_id
    value: -1
    match: {native: Metadata, partition: "1", lasting: "${time}"}
  - type: error
    code: NOT_LEADER_OR_FOLLOWER
    match: {op: poll, nth: 1, following: leaderless, after: "${time}"}
assertions:
  - recovers
  - {type: retry-storm, op: subscribe, max: 3, per: 2m}
fail_fast: true
duration: ${time + 30s}
driver:
  workload: {role: consume, handler: 50ms}
