'use strict';
// A driver on kafkajs. `--option sdk=kafkajs-2.2.3` picks an older release.

const timers = require('node:timers/promises');
const contract = require('../contract');

/**
 * Returns what a workload changes from the SDK's defaults, for the client and for its role.
 * @param {contract.Driver} d
 */
function changes({ role, options }) {
  const client = options.timeout ? { requestTimeout: contract.milliseconds(options.timeout) } : {};
  if (role !== 'produce') {
    return { client, role: options.max_wait ? { maxWaitTimeInMs: contract.milliseconds(options.max_wait) } : {} };
  }
  // Idempotence requires one request in flight, and without it that is the documented way to keep order.
  return { client, role: options.idempotent ? { idempotent: options.idempotent === 'true', maxInFlightRequests: 1 } : {} };
}

/** @param {contract.Driver} d */
function settings(d) {
  const { client, role } = changes(d);
  const all = { ...client, ...role, ...(d.role === 'consume' && { fromBeginning: true }) };
  return Object.fromEntries(Object.entries(all).map(([name, value]) => [name, String(value)]));
}

/** @param {contract.Driver} d */
function connect(d) {
  /** @type {typeof import('kafkajs')} */
  const { Kafka, logLevel } = d.load();
  return new Kafka({
    brokers: (process.env.KAFKA_BOOTSTRAP_SERVERS ?? '').split(','),
    ssl: process.env.SKEWPROXY_CA_FILE !== undefined,
    logLevel: logLevel.ERROR,
    ...changes(d).client,
  });
}

/** @param {contract.Driver} d */
async function produce(d) {
  const { CompressionTypes, Partitioners } = d.load();
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[d.options.compression];
  if (compression === undefined) throw new contract.Unsupported(`compression ${d.options.compression}`);
  const producer = connect(d).producer({ createPartitioner: Partitioners.DefaultPartitioner, ...changes(d).role });
  await d.call({ op: 'connect', name: 'connect' }, () => producer.connect());
  for await (const id of d.ids()) {
    if (d.options.forbidden && id === 'm2') {
      await producer.send({ topic: d.options.forbidden, messages: [{ value: 'x1' }] }).catch(() => {});
    }
    const send = () => producer.send({ topic: d.entity, compression, messages: [{ value: id }] });
    await d.call({ op: 'publish', name: 'send', id }, send).catch(() => {});
  }
  await d.call({ op: 'close', name: 'disconnect' }, () => producer.disconnect());
}

/** @param {contract.Driver} d */
async function consume(d) {
  const consumer = connect(d).consumer({ groupId: d.options.group, ...changes(d).role });
  consumer.on(consumer.events.CRASH, (event) => d.error('poll', event.payload.error));
  await d.call({ op: 'connect', name: 'connect' }, () => consumer.connect());
  await d.call({ op: 'subscribe', name: 'subscribe' }, () => consumer.subscribe({ topic: d.entity, fromBeginning: true }));

  const handled = new Set();
  const finished = new Promise((resolve, reject) => {
    /** @param {import('kafkajs').EachMessagePayload} payload */
    const eachMessage = async ({ message }) => {
      const id = String(message.value);
      await d.handle(id);
      if (!d.more(handled.add(id).size)) resolve(undefined);
    };
    consumer.run({ eachMessage }).catch(reject);
  });
  // A consumer that has crashed holds nothing open, and an application would live on without it.
  const alive = setInterval(() => {}, 60_000);
  await Promise.race([finished, d.stopped]);
  clearInterval(alive);
  // disconnect waits for every request, even one that is stuck.
  const closed = d.call({ op: 'close', name: 'disconnect' }, () => consumer.disconnect());
  await Promise.race([closed, d.stopped.then(() => timers.setTimeout(1000))]);
}

contract.main({
  module,
  sdk: 'kafkajs',
  // An empty option leaves the SDK's default.
  options: { group: 'skewproxy', idempotent: '', compression: 'none', timeout: '', max_wait: '', forbidden: '' },
  settings,
  roles: { produce, consume },
});
