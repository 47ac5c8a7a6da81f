'use strict';
// A publisher on amqp-connection-manager, which reconnects and sends again by itself.

const contract = require('../contract');
const { within, untilStopped, urlWith } = require('./common');

/** @param {contract.Driver} d */
async function produce(d) {
  const connection = d.load().connect([urlWith({})], { heartbeatIntervalInSeconds: 4, reconnectTimeInSeconds: 0.5 });
  const channel = connection.createChannel({
    publishTimeout: 5000, // which the 3.2 releases do not know
    setup: (/** @type {any} */ inner) => {
      inner.on('error', console.error);
      inner.on('return', (/** @type {any} */ back) => d.error('publish', back.fields.replyText, String(back.content)));
      return inner.assertQueue(d.entity);
    },
  });
  channel.on('error', console.error);
  await untilStopped(d, channel.waitForConnect());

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

contract.main({ module, sdk: 'amqp-connection-manager', roles: { produce } });
