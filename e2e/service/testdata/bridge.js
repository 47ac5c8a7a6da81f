// Copies each order from Kafka to a Service Bus queue.
const { ServiceBusClient } = require('@azure/service-bus');
const { Kafka, logLevel } = require('kafkajs');

async function main() {
  const invoices = new ServiceBusClient(process.env.SERVICEBUS_CONNECTION_STRING).createSender('invoices');
  const kafka = new Kafka({ brokers: process.env.KAFKA_BOOTSTRAP_SERVERS.split(','), logLevel: logLevel.WARN });
  const consumer = kafka.consumer({ groupId: 'bridge' });
  await consumer.subscribe({ topics: ['orders'] });
  await consumer.run({ eachMessage: ({ message }) => invoices.sendMessages({ body: JSON.parse(message.value) }) });
}

main();
