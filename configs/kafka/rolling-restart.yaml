summary: Each of three brokers is away in turn, as in an upgrade, while a consumer reads a partition from each.
params: {entity: skewproxy, time: 3s}
proxies:
  kafka:
    protocol: kafka
    broker: {nodes: 3, partitions: 3}
setup: {entity: "${entity}", messages: 12, partitions: 3}
faults:
  - name: first
    type: outage
    time: ${time}
    match: {node: "0", op: poll}
  - name: second
    type: outage
    time: ${time}
    match: {node: "1", op: poll, following: first, after: "${time + 1s}"}
  - type: outage
    time: ${time}
    match: {node: "2", op: poll, following: second, after: "${time + 1s}"}
assertions: [recovers, idle-hang, no-loss]
duration: ${5 * time + 90s}
driver:
  workload: {role: consume, handler: 50ms}
