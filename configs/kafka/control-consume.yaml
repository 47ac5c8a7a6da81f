summary: No fault. A group consumer reads a backlog, and never stops by itself.
params: {entity: skewproxy}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}", messages: 20}
declare: [consumes-until-stopped]
assertions:
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 20, handler: 150ms}
  assertions: [{type: finishes}]
