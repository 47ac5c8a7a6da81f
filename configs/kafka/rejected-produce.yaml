summary: One batch is refused with an error that no SDK retries, so the failure reaches the application.
needs: [confirms]
params: {entity: skewproxy, code: TOPIC_AUTHORIZATION_FAILED}
proxies:
  kafka:
    protocol: kafka
setup: {entity: "${entity}"}
faults:
  - type: error
    code: ${code}
    match: {op: publish, nth: 2}
assertions: [recovers]
duration: 30s
driver:
  workload: {role: produce, interval: 100ms, options: {idempotent: "false"}}
  assertions: [no-loss]
