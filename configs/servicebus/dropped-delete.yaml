summary: The first completion of each message seems to succeed and is lost, so the message comes back.
needs: [acknowledgements]
params: {entity: skewproxy, lock: 3s}
proxies:
  bus:
    protocol: servicebus
    broker: {lock: "${lock}", max_deliveries: 100} # or dead-lettering would end a loop unseen
setup: {entity: "${entity}", messages: 3}
faults:
  - type: drop-delete
    match: {per: message, nth: 1}
assertions:
  - type: recovers
  - type: redelivery-loop
until: {op: settle, outcome: complete, messages: 3}
fail_fast: true
duration: ${14 * lock}
driver:
  workload: {role: consume}
