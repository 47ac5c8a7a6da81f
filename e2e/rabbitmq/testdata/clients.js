'use strict';
// Small clients on amqplib with its default settings. The argument names one.
// Under --driver they also report what they do.

const { setTimeout: sleep } = require('node:timers/promises');
const amqp = require('../../../drivers/js/rabbitmq/node_modules/amqplib');

const queue = process.env.SKEWPROXY_ENTITY;

function report(event, fields) {
  if (process.env.SKEWPROXY_DRIVER === '1') console.log(JSON.stringify({ event, ...fields }));
}

const ignoringErrors = (emitter) => emitter.on('error', () => {});
const closed = (emitter) => new Promise((resolve) => emitter.once('close', resolve));
const connect = async () => ignoringErrors(await amqp.connect(process.env.AMQP_URL));

/** Consumes on a new channel, and returns it. */
async function consume(connection, onMessage, options) {
  const channel = ignoringErrors(await connection.createChannel());
  await channel.prefetch(1);
  const handle = (message) => {
    report('received', { id: String(message.content) });
    onMessage(channel, message);
  };
  await channel.consume(queue, handle, options);
  return channel;
}

const acknowledge = (channel, message) => channel.ack(message);

/** Calls use on one connection after another, with two seconds between them. */
async function reconnecting(use) {
  for (; ; await sleep(2000)) {
    try {
      const connection = await connect();
      await Promise.all([closed(connection), use(connection)]);
    } catch (error) {
      console.error('reconnecting:', error.message);
    }
  }
}

const clients = {
  /** Sound: one connection is for publishing, and another consumes. */
  async 'two-connections'() {
    await new Promise((connected) => reconnecting(connected));
    await reconnecting((connection) => consume(connection, acknowledge));
  },

  /** Takes a closed connection for the end of its work. */
  async quits() {
    const connection = await connect();
    await Promise.all([closed(connection), consume(connection, acknowledge).catch(() => {})]);
    report('done');
  },

  /** Opens a new channel after an error, and never acknowledges on that one. */
  async 'holds-for-ever'() {
    const connection = await connect();
    await closed(await consume(connection, acknowledge));
    await consume(connection, () => {});
  },

  /** Reconnects, but lets the broker forget each message as it is sent. */
  'acknowledges-automatically': () => reconnecting((connection) => consume(connection, () => {}, { noAck: true })),

  /** Exits when its consumer's connection breaks, after closing its other connection properly. */
  async 'exits-tidily'() {
    const other = await connect();
    const connection = await connect();
    await Promise.all([closed(connection), consume(connection, acknowledge).catch(() => {})]);
    await other.close();
    process.exit(1);
  },

  /** Reports its first failed publish truthfully, and publishes no more. */
  async 'stops-publishing'() {
    const channel = await (await connect()).createConfirmChannel();
    for (const call of [1, 2, 3]) {
      report('start', { call, op: 'publish', name: 'sendToQueue', id: `m${call}` });
      const error = await new Promise((resolve) => channel.sendToQueue(queue, Buffer.from(`m${call}`), {}, resolve));
      report('end', error ? { call, outcome: 'failed', error: error.message } : { call, outcome: 'ok' });
      if (error) return;
    }
  },
};

report('ready', { sdk: 'amqplib', version: 'any' });
clients[process.argv[2]]();
