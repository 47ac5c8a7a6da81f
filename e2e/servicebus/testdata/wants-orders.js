// A sound consumer that throws on any body that is not an order, so that the SDK
// abandons the message. Its argument is a file from whose folder the SDK can be loaded.
const { ServiceBusClient } = require('node:module').createRequire(process.argv[2])('@azure/service-bus');

const client = new ServiceBusClient(process.env.SERVICEBUS_CONNECTION_STRING);
client.createReceiver(process.env.SKEWPROXY_ENTITY).subscribe({
  async processMessage(message) {
    if (message.body.order === undefined) throw new Error('this message is not an order');
  },
  async processError({ error }) {
    console.error(error.message);
  },
});
