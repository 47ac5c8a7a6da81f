# The servicebus profile of docker-compose.yml. lock must match servicebus-emulator.json.
summary: The client's clock is behind that of the Service Bus emulator.
params: {entity: skewproxy, skew: 55s, lock: 15s}
proxies:
  bus:
    protocol: servicebus
    lock: ${lock}
    broker: {lock: "${lock}"}
setup: {entity: "${entity}", messages: 1}
faults:
  - {type: clock-skew, client_behind: "${skew}"}
assertions:
  - type: lock-renewal
