'use strict';
// Sends COUNT messages to a RabbitMQ queue with rhea, some of them of 1 MiB, and reads
// them back. It exits 1 at any protocol error, and waits for ever if credit stalls.
//
//   node roundtrip.js COUNT [websocket]

const { once } = require('node:events');
const timers = require('node:timers/promises');
const rhea = require('rhea');

/** @typedef {import('rhea').EventContext} Context */

const LAST = 'last';
const RESEND_AFTER_MS = 2000;
const LARGE_EVERY = 200;
const LARGE_SIZE = 1 << 20;

const address = `/queues/${process.env.SKEWPROXY_ENTITY}`;

/** @param {unknown} error */
function fail(error) {
  console.error(error);
  process.exit(1);
}

/** @param {string} id */
function body(id) {
  return Number(id) % LARGE_EVERY === 1 ? Buffer.alloc(LARGE_SIZE, id) : Buffer.from(id);
}

/** @param {boolean} overWebSocket */
function connect(overWebSocket) {
  const url = new URL(process.env.AMQP_URL ?? '');
  const endpoint = { host: url.hostname, port: Number(url.port) };
  const webSocket = rhea.websocket_connect(require('ws'))(`${url.protocol.replace('amqp', 'ws')}//${url.host}`, ['amqp'], {});
  const connection = rhea.connect({
    ...endpoint,
    ...(url.protocol === 'amqps:' ? { transport: 'tls', servername: 'localhost' } : { transport: 'tcp' }),
    username: url.username,
    password: url.password,
    reconnect: false,
    connection_details: overWebSocket ? () => ({ ...endpoint, ...webSocket() }) : undefined,
  });
  for (const name of ['protocol_error', 'error', 'connection_error', 'session_error', 'sender_error', 'receiver_error']) {
    connection.on(name, (event) => fail([name, event.error ?? (event.receiver ?? event.sender ?? event.session)?.error ?? event]));
  }
  return connection.on('disconnected', (event) => fail(['disconnected', event.error]));
}

/**
 * Sends again whatever is not accepted in time.
 * @param {import('rhea').Sender} sender
 * @param {string[]} ids
 */
async function send(sender, ids) {
  const unconfirmed = new Set(ids);
  const sent = new Map();
  sender.on('accepted', (/** @type {Context} */ { delivery }) => unconfirmed.delete(sent.get(delivery)));
  while (unconfirmed.size > 0) {
    for (const id of [...unconfirmed]) {
      while (!sender.sendable()) await once(sender, 'sendable');
      sent.set(sender.send({ message_id: id, body: rhea.message.data_section(body(id)) }), id);
    }
    const deadline = Date.now() + RESEND_AFTER_MS;
    while (unconfirmed.size > 0 && Date.now() < deadline) await timers.setTimeout(20);
  }
}

/**
 * Reads over one link until done, with no timeout that could hide a stall.
 * @param {import('rhea').Connection} connection
 * @param {Set<string>} seen
 * @param {() => boolean} done
 */
async function receive(connection, seen, done) {
  if (done()) return;
  const receiver = connection.open_receiver({ source: address, credit_window: 20 });
  await new Promise((resolve) => {
    receiver.on('message', (/** @type {Context} */ { message }) => {
      const id = String(message?.message_id);
      if (!body(id).equals(message?.body.content)) fail(`message ${id} is damaged`);
      seen.add(id);
      if (done()) resolve(undefined);
    });
  });
  receiver.close();
  await once(receiver, 'receiver_close');
}

/**
 * @param {number} count
 * @param {boolean} overWebSocket
 */
async function main(count, overWebSocket) {
  const connection = connect(overWebSocket);
  const sender = connection.open_sender(address);
  await send(sender, Array.from({ length: count }, (_, i) => String(i)));
  await send(sender, [LAST]);
  const seen = new Set();
  await receive(connection, seen, () => seen.has(LAST));
  // The first link's end has put back what was lost on its way.
  await receive(connection, seen, () => seen.size > count);
  connection.removeAllListeners('disconnected').on('disconnected', () => {});
  connection.close();
  await once(connection, 'connection_close');
  console.log('moved', count);
}

main(Number(process.argv[2]), process.argv[3] === 'websocket').catch(fail);
