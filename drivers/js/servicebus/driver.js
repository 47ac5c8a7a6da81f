'use strict';
// A Service Bus client on @azure/service-bus. The SDK renews the locks.

const contract = require('../contract');

/**
 * @typedef {import('@azure/service-bus').ServiceBusClient} Client
 * @typedef {import('@azure/service-bus').ServiceBusReceiver} Receiver
 */

const SDK = '@azure/service-bus';
const BATCH = 10;
const WAIT_MS = 2000;
const BACKOFF_MS = 1000;

/**
 * Older releases can't take an endpoint with a port, so they get one without, and
 * a WebSocket that leads to the proxy.
 * @param {contract.Driver} d
 * @returns {Client}
 */
function connect(d) {
  const { ServiceBusClient } = d.load();
  const given = process.env.SERVICEBUS_CONNECTION_STRING ?? '';
  if (d.options.sdk === SDK) return new ServiceBusClient(given);

  const url = `${process.env.SKEWPROXY_CA_FILE ? 'wss' : 'ws'}://${process.env.SKEWPROXY_ADDR}/$servicebus/websocket`;
  class Redirected extends module.require('ws') {
    /**
     * @param {string} _
     * @param {string[]} protocols
     */
    constructor(_, protocols) {
      super(url, protocols);
    }
  }
  return new ServiceBusClient(given.replace(/:\d+/, ''), { webSocketOptions: { webSocket: Redirected } });
}

/**
 * @param {contract.Driver} d
 * @param {Client} client
 */
async function produce(d, client) {
  const sender = client.createSender(d.entity);
  for await (const id of d.ids()) {
    const send = () => sender.sendMessages({ messageId: id, body: Buffer.from(id) }, { abortSignal: d.signal });
    await d.call({ op: 'publish', name: 'sendMessages', id }, send).catch(() => d.sleep(BACKOFF_MS));
  }
}

/**
 * Receives a batch and works on it. When fewer messages come than were asked for,
 * the SDK drains the rest of its credit before it returns them.
 * @param {contract.Driver} d
 * @param {Receiver} receiver
 * @param {Set<string>} done
 */
async function receive(d, receiver, done) {
  const messages = await d.call({ op: 'poll', name: 'receiveMessages', wait_ms: WAIT_MS }, () =>
    receiver.receiveMessages(BATCH, { maxWaitTimeInMs: WAIT_MS, abortSignal: d.signal }),
  );
  for (const message of messages) {
    const id = String(message.body);
    await d.handle(id);
    if (d.signal.aborted) return;
    await d.call({ op: 'settle', name: 'completeMessage', id }, () => receiver.completeMessage(message)).then(
      () => done.add(id),
      () => {}, // it will be delivered again
    );
  }
}

/**
 * @param {contract.Driver} d
 * @param {Client} client
 */
async function consume(d, client) {
  const done = new Set();
  while (d.more(done.size)) {
    /** @type {Receiver | undefined} */
    let receiver;
    try {
      receiver = d.options.session ? await client.acceptSession(d.entity, d.options.session) : client.createReceiver(d.entity);
      while (d.more(done.size)) await receive(d, receiver, done);
    } catch (error) {
      console.error(String(error));
      await d.sleep(BACKOFF_MS);
    }
    await receiver?.close().catch(console.error);
  }
}

/**
 * @param {(d: contract.Driver, client: Client) => Promise<void>} work
 * @returns {(d: contract.Driver) => Promise<void>}
 */
function role(work) {
  return async (d) => {
    const client = connect(d);
    await work(d, client).finally(() => client.close());
  };
}

contract.main({
  module,
  sdk: SDK,
  // A workload sets `drains` to say that it needs an SDK which does, as this one always does.
  options: { session: '', drains: '' },
  roles: { produce: role(produce), consume: role(consume) },
});
