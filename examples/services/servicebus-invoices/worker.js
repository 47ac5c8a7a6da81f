// Turns each order on the queue "orders" into an invoice on the queue "invoices".
import { ServiceBusClient } from '@azure/service-bus';

/** @typedef {{ orderId: string, lines: { price: number, quantity: number }[] }} Order */

const client = new ServiceBusClient(process.env.SERVICEBUS_CONNECTION_STRING ?? '');
const invoices = client.createSender('invoices');

/** @param {Order} order */
function invoiceFor(order) {
  const total = order.lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
  return { orderId: order.orderId, total, issuedAt: new Date().toISOString() };
}

const subscription = client.createReceiver('orders').subscribe({
  async processMessage(message) {
    const invoice = invoiceFor(message.body);
    await invoices.sendMessages({ body: invoice, contentType: 'application/json' });
    console.log(`Invoiced ${invoice.orderId} for ${invoice.total}`);
  },
  async processError({ error, errorSource }) {
    console.error(`${errorSource}: ${error.message}`);
  },
});

process.once('SIGTERM', async () => {
  await subscription.close();
  await client.close();
});
