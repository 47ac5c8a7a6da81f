# docs/apache-kafka.md says how to run this. It shows a flaw of the protocol and not of a client, so no suite has it.
summary: >-
  An EndTxn is held up in the network until its retry has been answered, and reaches the broker in the middle of the next
  transaction. Under transaction.version 1 it commits the first half of that one.
params: {entity: skewproxy, version: 2}
proxies:
  kafka:
    protocol: kafka
    broker: {type: apache, transaction_version: "${version}"}
setup: {entity: "${entity}"}
faults:
  - type: hold
    outlive: true
    match: {native: EndTxn, nth: 1}
    until: {op: publish, side: reply}
    at_most: 90s
assertions: [no-loss, no-duplicates]
duration: 180s
driver:
  # The interval keeps the second transaction open while the late EndTxn arrives.
  workload: {role: produce, count: 4, interval: 3s, options: {transactional: "true", per_transaction: "2"}}
