'use strict';
// A consumer on rascal, with its default configuration for recovery.

const contract = require('../contract');
const { within, untilStopped, urlWith } = require('../rabbitmq/common');

/** @param {contract.Driver} d */
async function consume(d) {
  const rascal = d.load();
  // RabbitMQ 4.1 refuses the frame size that this amqplib asks for by default.
  const url = urlWith({ heartbeat: '4', frameMax: '131072' });
  const broker = await rascal.BrokerAsPromised.create(
    rascal.withDefaultConfig({
      vhosts: {
        '/': {
          connection: { url },
          queues: [d.entity],
          subscriptions: { work: { queue: d.entity, prefetch: 2, deferCloseChannel: 100 } },
        },
      },
    }),
  );
  broker.on('error', (/** @type {unknown} */ error) => d.error('connect', error));
  const subscription = await broker.subscribe('work');
  subscription.on('error', (/** @type {unknown} */ error) => d.error('subscribe', error));

  let settled = 0;
  const finished = new Promise((resolve) => {
    subscription.on('message', async (/** @type {any} */ message, /** @type {unknown} */ _, /** @type {() => unknown} */ ack) => {
      const id = String(message.content);
      await d.handle(id);
      await d.call({ op: 'settle', name: 'ackOrNack', id }, () => ack()).catch(console.error);
      if (!d.more(++settled)) resolve(undefined);
    });
  });
  await untilStopped(d, finished);
  await within(2000, broker.shutdown()).catch(console.error);
}

contract.main({ module, sdk: 'rascal', roles: { consume } });
