'use strict';
// A driver on amqp-connection-manager, which reconnects and sends again by itself.

const contract = require('../contract');
const { within, untilStopped, urlWith } = require('./common');

const PREFETCH = 2;

/** @param {contract.Driver} d */
async function open(d) {
  const connection = d.load().connect([urlWith({})]);
  const channel = connection.createChannel({
    setup: (/** @type {any} */ inner) => {
      inner.on('return', (/** @type {any} */ back) => d.error('publish', back.fields.replyText, String(back.content)));
      return inner.assertQueue(d.entity);
    },
  });
  channel.on('error', console.error);
  await untilStopped(d, channel.waitForConnect());
  return { connection, channel };
}

/** @param {contract.Driver} d */
async function produce(d) {
  const { connection, channel } = await open(d);
  const inFlight = new Set();
  for await (const id of d.ids()) {
    const options = { messageId: id, mandatory: true, persistent: true };
    /** @type {Promise<unknown>} */
    const sent = d
      .call({ op: 'publish', name: 'sendToQueue', id }, () => channel.sendToQueue(d.entity, Buffer.from(id), options))
      .catch(console.error)
      .then(() => inFlight.delete(sent));
    inFlight.add(sent);
  }
  await untilStopped(d, Promise.all(inFlight));
  await within(2000, connection.close()).catch(console.error);
}

/** @param {contract.Driver} d */
async function consume(d) {
  const { connection, channel } = await open(d);
  if (!channel.consume) throw new contract.Unsupported('this release has no consume');
  const settled = new Set();
  const finished = new Promise((resolve) => {
    const onMessage = async (/** @type {any} */ message) => {
      const id = String(message.content);
      await d.handle(id);
      await d.call({ op: 'settle', name: 'ack', id }, () => channel.ack(message)).catch(console.error);
      if (!d.more(settled.add(id).size)) resolve(undefined);
    };
    // The library remembers a consumer whose first attempt failed, and starts it on the next channel.
    channel.consume(d.entity, onMessage, { prefetch: PREFETCH }).catch((/** @type {unknown} */ error) => d.error('subscribe', error));
  });
  await untilStopped(d, finished);
  await within(2000, channel.close()).catch(console.error);
  await within(2000, connection.close()).catch(console.error);
}

contract.main({
  module,
  sdk: 'amqp-connection-manager',
  settings: (d) => Object.fromEntries(d.role === 'consume' ? [['prefetch', String(PREFETCH)]] : []),
  roles: { produce, consume },
});
