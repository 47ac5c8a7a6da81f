summary: A producer sends once to a topic that it may not use. Publishing to its other topic must go on.
needs: [driver]
params: {entity: skewproxy, forbidden: forbidden}
proxies:
  kafka:
    protocol: kafka
setup:
  - {entity: "${entity}"}
  - {entity: "${forbidden}"}
faults:
  - type: error
    code: TOPIC_AUTHORIZATION_FAILED
    side: reply
    match: {native: Metadata, entity: "${forbidden}"}
assertions:
  - {type: recovers, within: 30s} # the refusals never end, so they can't extend the wait
  - no-loss
until: {native: Metadata, entity: "${forbidden}", side: reply, then: 1s}
duration: 30s
driver:
  workload: {role: produce, interval: 200ms, options: {forbidden: "${forbidden}"}}
