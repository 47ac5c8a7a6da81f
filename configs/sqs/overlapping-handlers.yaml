version: 1
summary: Two messages are handled side by side, and are extended meanwhile. Every extension must end with its message.
needs: [slow-handler]
params:
  entity: skewproxy
  visibility: 6s # the client's own visibility timeout
proxies:
  queue:
    protocol: sqs
    broker: {visibility: "${visibility}"}
setup: {entity: "${entity}", messages: 2}
assertions: [recovers, lock-renewal]
# The run goes on after the deletes, to see whether the extensions do.
until: {op: settle, outcome: complete, messages: 2, then: "${2 * visibility}"}
fail_fast: true
duration: ${10 * visibility}
driver:
  workload: {role: consume, handler: "${0.5 * visibility}", options: {visibility: "${visibility}"}}
