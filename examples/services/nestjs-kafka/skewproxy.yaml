family: kafka
command: node dist/main.js
env:
  KAFKA_BROKERS: ${KAFKA_BOOTSTRAP_SERVERS}
body: {orderId: "${id}", address: {city: Oslo}}
