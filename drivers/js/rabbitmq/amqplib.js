'use strict';
// A driver on amqplib, which leaves reconnecting to the application.

const contract = require('../contract');
const { within, untilStopped, urlWith } = require('./common');

const PREFETCH = 2;
const RECONNECT_MS = 500;
const CONFIRM_MS = 5000; // amqplib itself waits for ever

/**
 * @param {contract.Driver} d
 * @returns {Record<string, string>}
 */
const heartbeat = (d) => (d.options.heartbeat ? { heartbeat: d.options.heartbeat } : {});

/** @param {contract.Driver} d */
const settings = (d) => ({
  ...heartbeat(d),
  'reconnect after': `${RECONNECT_MS}ms`,
  ...(d.role === 'consume' ? { prefetch: String(PREFETCH) } : { 'wait for a confirm': `${CONFIRM_MS}ms` }),
});

/**
 * Runs work on one connection after another, until it succeeds.
 * @param {contract.Driver} d
 * @param {(channel: any, closed: Promise<never>) => Promise<void>} work
 */
async function reconnecting(d, work) {
  while (!d.signal.aborted) {
    let connection;
    try {
      connection = await d.load().connect(urlWith(heartbeat(d)));
      connection.on('error', console.error);
      const channel = await connection.createConfirmChannel();
      channel.on('error', console.error);
      /** @type {Promise<never>} */
      const closed = new Promise((_, reject) => channel.once('close', () => reject(new Error('the channel closed'))));
      closed.catch(() => {});
      await channel.assertQueue(d.entity);
      await untilStopped(d, work(channel, closed));
      await within(2000, channel.close()).catch(console.error);
      return;
    } catch (error) {
      console.error('reconnecting:', String(error));
    } finally {
      if (connection) await within(2000, connection.close()).catch(() => {});
    }
    await d.sleep(RECONNECT_MS);
  }
}

/** @param {contract.Driver} d */
async function produce(d) {
  const ids = d.ids();
  let next = await ids.next();
  await reconnecting(d, async (channel) => {
    for (; !next.done; next = await ids.next()) {
      const id = next.value;
      await d.call({ op: 'publish', name: 'sendToQueue', id }, () => within(CONFIRM_MS, publish(channel, d.entity, id)));
    }
  });
}

/**
 * Resolves when the message is confirmed and has not come back.
 * @param {any} channel
 * @param {string} queue
 * @param {string} id
 * @returns {Promise<void>}
 */
function publish(channel, queue, id) {
  return new Promise((resolve, reject) => {
    const returned = () => reject(new Error('the message was returned'));
    channel.once('return', returned);
    const options = { messageId: id, mandatory: true, persistent: true };
    channel.sendToQueue(queue, Buffer.from(id), options, (/** @type {unknown} */ error) => {
      channel.off('return', returned);
      if (error) reject(error);
      else resolve();
    });
  });
}

/** @param {contract.Driver} d */
async function consume(d) {
  const settled = new Set();
  await reconnecting(d, async (channel, closed) => {
    await channel.prefetch(PREFETCH);
    const finished = new Promise((resolve, reject) => {
      const onMessage = async (/** @type {any} */ message) => {
        if (!message) throw new Error('the consumer was cancelled');
        if (!d.more(settled.size)) return;
        const id = String(message.content);
        await d.handle(id);
        await d.call({ op: 'settle', name: 'ack', id }, () => channel.ack(message));
        if (!d.more(settled.add(id).size)) resolve(undefined);
      };
      let turn = Promise.resolve(); // one message at a time
      const enqueue = (/** @type {any} */ message) => (turn = turn.then(() => onMessage(message)).catch(reject));
      channel.consume(d.entity, enqueue).catch(reject);
    });
    await Promise.race([finished, closed]);
  });
}

contract.main({ module, sdk: 'amqplib', options: { heartbeat: '' }, settings, roles: { produce, consume } });
