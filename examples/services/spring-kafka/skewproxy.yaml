family: kafka
command: java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -jar target/stock.jar
env:
  SPRING_KAFKA_BOOTSTRAP_SERVERS: ${KAFKA_BOOTSTRAP_SERVERS}
body: {orderId: "${id}", sku: kettle, quantity: 2}
key: ${id}
