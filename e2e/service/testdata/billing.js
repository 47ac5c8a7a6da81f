// Charges each order on Service Bus, and sends a receipt. Its argument names its one mistake, if it has one.
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { ServiceBusClient } = require('@azure/service-bus');

const mistake = process.argv[2];
const ledger = `${process.env.SKEWPROXY_RUN_DIR}/charges`;
const client = new ServiceBusClient(process.env.SERVICEBUS_CONNECTION_STRING);
const orders = client.createReceiver('orders');
const receipts = client.createSender('receipts');

async function charge(order) {
  await sleep(100);
  const charged = fs.existsSync(ledger) && fs.readFileSync(ledger, 'utf8').includes(order);
  if (!charged || mistake === 'works-twice') fs.appendFileSync(ledger, `${order}\n`);
}

async function sendReceipt(order) {
  try {
    await receipts.sendMessages({ body: { order, at: new Date().toISOString() } });
  } catch (error) {
    if (mistake !== 'swallows-errors') throw error;
  }
}

orders.subscribe(
  {
    async processMessage(message) {
      const { order } = message.body;
      if (!order) throw new Error('this is no order');
      if (mistake === 'settles-first') await orders.completeMessage(message);
      await charge(order);
      await sendReceipt(order);
      if (mistake !== 'settles-first') await orders.completeMessage(message);
    },
    async processError({ error }) {
      console.error(error.message);
      if (mistake === 'exits-on-errors') process.exit(1);
    },
  },
  { autoCompleteMessages: false },
);
