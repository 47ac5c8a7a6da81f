summary: >-
  Every Fetch of a group consumer is throttled for 1 ms, so that the throttle ends while the client is deciding whether to
  wait. Fetches return at once, to give that race thousands of tries.
needs: [driver]
params: {entity: skewproxy, time: 1ms, throttles: 15000, limit: 50s}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: throttle
    time: ${time}
    cut_wait: true
    min_fired: ${throttles}
    match: {op: poll, group: "*"}
assertions: [recovers, idle-hang]
until: {op: poll, group: "*", count: "${throttles}"}
fail_fast: true
duration: ${limit}
driver:
  workload: {role: consume}
  declare: [consumes-until-stopped]
