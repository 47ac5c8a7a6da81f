'use strict';
// A consumer on rascal, with its default configuration for recovery.

const contract = require('../contract');
const { within, untilStopped, urlWith } = require('../rabbitmq/common');

const FRAME_MAX = 131072; // RabbitMQ 4.1 refuses the frame size that this amqplib asks for by default
const SUBSCRIPTION = { prefetch: 2, deferCloseChannel: 100 };

const settings = () =>
  Object.fromEntries(Object.entries({ frameMax: FRAME_MAX, ...SUBSCRIPTION }).map(([name, value]) => [name, String(value)]));

/**
 * rascal recovers a connection that it has had, and leaves a failed first one to its caller.
 * @param {contract.Driver} d
 * @returns {Promise<any>} The broker, or nothing if the driver was stopped first.
 */
async function connect(d) {
  const rascal = d.load();
  const url = urlWith({ frameMax: String(FRAME_MAX) });
  const vhost = {
    connection: { url },
    queues: [d.entity],
    subscriptions: { work: { queue: d.entity, ...SUBSCRIPTION } },
  };
  for (; !d.signal.aborted; await d.sleep(500)) {
    try {
      return await rascal.BrokerAsPromised.create(rascal.withDefaultConfig({ vhosts: { '/': vhost } }));
    } catch (error) {
      d.error('connect', error);
    }
  }
}

/** @param {contract.Driver} d */
async function consume(d) {
  const broker = await connect(d);
  if (!broker) return;
  broker.on('error', (/** @type {unknown} */ error) => d.error('connect', error));
  const subscription = await broker.subscribe('work');
  subscription.on('error', (/** @type {unknown} */ error) => d.error('subscribe', error));

  const settled = new Set();
  const finished = new Promise((resolve) => {
    subscription.on('message', async (/** @type {any} */ message, /** @type {unknown} */ _, /** @type {() => unknown} */ ack) => {
      const id = String(message.content);
      await d.handle(id);
      await d.call({ op: 'settle', name: 'ackOrNack', id }, () => ack()).catch(console.error);
      if (!d.more(settled.add(id).size)) resolve(undefined);
    });
  });
  await untilStopped(d, finished);
  await within(2000, broker.shutdown()).catch(console.error);
}

contract.main({ module, sdk: 'rascal', settings, roles: { consume } });
