# The rabbitmq profile of docker-compose.yml.
summary: The broker closes the channel of a long-running consumer at its first delivery.
params: {entity: skewproxy, after: 10s}
proxies:
  rabbit: {protocol: amqp091}
setup: {entity: "${entity}", messages: 3}
declare: [consumes-until-stopped]
faults:
  - {type: detach, match: {op: deliver, nth: 1}}
assertions:
  - {type: idle-hang, after: "${after}"}
