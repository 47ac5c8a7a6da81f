version: 1
summary: More messages wait than one receive can take, and must not be left unpolled.
params:
  entity: skewproxy
  after: 10s # how long the backlog may wait
proxies:
  queue:
    protocol: sqs
setup: {entity: "${entity}", messages: 40}
assertions:
  - {type: idle-hang, after: "${after}"}
until: {op: settle, outcome: complete, messages: 40}
fail_fast: true
duration: ${6 * after}
driver:
  workload: {role: consume}
