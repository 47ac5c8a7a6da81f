# The kafka profile of docker-compose.yml, which publishes ports.
summary: The broker stores a producer's first batch, and the connection is reset before the answer.
params: {entity: skewproxy, ports: 19093..19095}
proxies:
  kafka:
    protocol: kafka
    ports: ${ports}
faults:
  - {type: disconnect, side: reply, match: {op: publish, nth: 1}}
assertions:
  - type: no-duplicates
