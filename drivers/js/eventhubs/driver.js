'use strict';
// A driver for @azure/event-hubs and its blob checkpoint store.

const { ContainerClient } = require('@azure/storage-blob');
const { WebSocket } = require('ws');
const contract = require('../contract');

/** @typedef {typeof import('@azure/event-hubs')} SDK */

const connectionString = process.env.EVENTHUB_CONNECTION_STRING ?? '';

/**
 * Versions before 6 always dial port 5671 with TLS, so they need a WebSocket that
 * goes to the endpoint's own port.
 */
class EndpointSocket extends WebSocket {
  /**
   * @param {string} _url
   * @param {string[]} protocols
   */
  constructor(_url, protocols) {
    const scheme = /UseDevelopmentEmulator=true/i.test(connectionString) ? 'ws' : 'wss';
    super(`${scheme}://${/sb:\/\/([^;/]+)/.exec(connectionString)?.[1]}/$servicebus/websocket`, protocols);
  }
}

/** @param {contract.Driver} d */
const isVersion5 = (d) => d.options.sdk.startsWith('event-hubs-5.');

/**
 * @param {contract.Driver} d
 * @returns {import('@azure/event-hubs').EventHubConsumerClientOptions}
 */
function clientOptions(d) {
  return isVersion5(d) ? { webSocketOptions: { webSocket: /** @type {any} */ (EndpointSocket) } } : {};
}

/**
 * An option that holds a duration, in milliseconds. Left out, the SDK's default applies.
 * @param {contract.Driver} d
 * @param {string} name
 */
const duration = (d, name) => (d.options[name] ? contract.milliseconds(d.options[name]) : undefined);

/**
 * What the workload's options change from the SDK's defaults.
 * @param {contract.Driver} d
 */
function settings(d) {
  const { balance_interval, ownership_expiry, timeout } = d.options;
  return withValues({ updateIntervalInMs: balance_interval, partitionOwnershipExpirationIntervalInMs: ownership_expiry, abortSignal: timeout });
}

/**
 * Leaves out the entries that have no value, which would hide the SDK's defaults.
 * @template {object} T
 * @param {T} entries
 */
const withValues = (entries) => /** @type {T} */ (Object.fromEntries(Object.entries(entries).filter(([, value]) => value)));

/** @param {contract.Driver} d */
async function produce(d) {
  /** @type {SDK} */
  const sdk = d.load();
  const producer = new sdk.EventHubProducerClient(connectionString, d.entity, clientOptions(d));
  for await (const id of d.ids()) {
    const limit = duration(d, 'timeout');
    const abortSignal = limit ? AbortSignal.timeout(limit) : d.signal;
    await d.call({ op: 'publish', name: 'sendBatch', id }, () => producer.sendBatch([{ body: Buffer.from(id) }], { abortSignal })).catch(() => {});
  }
  await producer.close();
}

/** @param {contract.Driver} d */
async function openStore(d) {
  const container = new ContainerClient(process.env.AZURE_STORAGE_CONNECTION_STRING ?? '', d.options.container || d.entity);
  await container.createIfNotExists();
  const { BlobCheckpointStore } = require(isVersion5(d) ? 'checkpointstore-blob-1.0.1' : '@azure/eventhubs-checkpointstore-blob');
  return new BlobCheckpointStore(container);
}

/**
 * Works on an event, and checkpoints it however many tries that takes.
 * @param {contract.Driver} d
 * @param {import('@azure/event-hubs').ReceivedEventData} event
 * @param {import('@azure/event-hubs').PartitionContext} context
 */
async function handle(d, event, context) {
  const id = String(event.body);
  await d.handle(id);
  while (!d.signal.aborted) {
    try {
      return await d.call({ op: 'settle', name: 'updateCheckpoint', id }, () => context.updateCheckpoint(event));
    } catch {
      await d.sleep(500);
    }
  }
}

/** @param {contract.Driver} d */
async function consume(d) {
  /** @type {SDK} */
  const sdk = d.load();
  const interval = duration(d, 'balance_interval');
  const expiry = duration(d, 'ownership_expiry');
  const consumer = new sdk.EventHubConsumerClient('$Default', connectionString, d.entity, await openStore(d), {
    ...clientOptions(d),
    loadBalancingOptions: withValues({ updateIntervalInMs: interval, partitionOwnershipExpirationIntervalInMs: expiry }),
  });
  const before530 = withValues({ loopIntervalInMs: interval, inactiveTimeLimitInMs: expiry });
  const settled = new Set();
  await new Promise((finish) => {
    d.stopped.then(finish);
    const handlers = {
      /** @type {import('@azure/event-hubs').ProcessEventsHandler} */
      async processEvents(events, context) {
        for (const event of events) {
          await handle(d, event, context);
          if (!d.more(settled.add(String(event.body)).size)) finish(undefined);
        }
      },
      /** @param {Error} error */
      processError: async (error) => d.error('poll', error),
    };
    consumer.subscribe(handlers, { startPosition: sdk.earliestEventPosition, ...before530 });
  });
  await consumer.close();
}

contract.main({
  module,
  sdk: '@azure/event-hubs',
  options: { balance_interval: '', ownership_expiry: '', container: '', timeout: '' },
  settings,
  roles: { produce, consume },
});
