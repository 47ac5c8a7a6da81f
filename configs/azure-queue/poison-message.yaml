version: 1
summary: The handler fails on one message every time. An application must fail on the second, whose body is m2 by default.
needs: [failing-handler]
params:
  entity: skewproxy
  visibility: 30s # the client's own visibility timeout
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: redelivery-loop
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${24 * visibility}
driver:
  workload: {role: consume, options: {visibility: "${visibility}", fail: m2}}
