summary: The soak's brokers, in a process of their own so that their data is not measured.
proxies:
  kafka: kafka
  bus: {protocol: servicebus, broker: {lock: 2s, max_deliveries: 1000}}
  queue: azure-queue
setup:
  - {entity: plain}
  - {entity: fooled}
