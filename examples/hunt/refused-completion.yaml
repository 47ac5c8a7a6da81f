summary: Service Bus refuses a completion as busy, five times in a row.
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: 5s}
setup: {entity: "${entity}", messages: 3}
assertions:
  - type: recovers
  - type: idle-hang
duration: 30s
driver:
  workload: {role: consume, count: 4}
  declare: [settles-all]
faults:
  - type: error
    code: com.microsoft:server-busy
    match: {op: settle, native: disposition, nth: 2, times: 5}
fail_fast: true
