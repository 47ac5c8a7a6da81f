# The azurite profile of docker-compose.yml. Blobs pass untouched until a fault is added.
summary: The first delete of each queue message seems to succeed and is lost.
params: {entity: skewproxy, max: 10}
proxies:
  queue: {protocol: azure-queue}
  blob: {protocol: azure-blob}
setup: {proxy: queue, entity: "${entity}", messages: 3}
faults:
  - {type: drop-delete, match: {proxy: queue, per: message, nth: 1}}
assertions:
  - {type: redelivery-loop, max: "${max}"}
