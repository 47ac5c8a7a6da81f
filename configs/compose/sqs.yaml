# The sqs profile of docker-compose.yml.
summary: The first delete of each SQS message seems to succeed and is lost.
params: {entity: skewproxy, max: 10}
proxies:
  queue: {protocol: sqs}
setup: {entity: "${entity}", messages: 3}
faults:
  - {type: drop-delete, match: {per: message, nth: 1}}
assertions:
  - {type: redelivery-loop, max: "${max}"}
