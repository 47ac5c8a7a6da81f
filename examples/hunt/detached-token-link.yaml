summary: Service Bus ends the link that carries tokens, while the first token is on it.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 4}
  declare: [settles-all]
faults:
  - type: detach
    match: {op: auth, native: put-token, nth: 1}
fail_fast: true
