version: 1
summary: More messages wait than one receive can take, and must not be left unpolled.
params:
  entity: skewproxy
  after: 0s # how long the backlog may wait; 0s suits the defaults of the common SDKs
proxies:
  queue:
    protocol: azure-queue
setup: {entity: "${entity}", messages: 40}
assertions:
  - type: recovers
  - {type: idle-hang, after: "${after}"}
fail_fast: true
duration: 2m
driver:
  workload: {role: consume}
