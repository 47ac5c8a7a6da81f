'use strict';
// A driver on kafkajs. `--option sdk=kafkajs-2.2.3` picks the older release.

const timers = require('node:timers/promises');
const contract = require('../contract');

/** @param {contract.Driver} d */
function connect(d) {
  /** @type {typeof import('kafkajs')} */
  const { Kafka, logLevel } = d.load();
  return new Kafka({
    brokers: (process.env.KAFKA_BOOTSTRAP_SERVERS ?? '').split(','),
    ssl: process.env.SKEWPROXY_CA_FILE !== undefined,
    connectionTimeout: 5000,
    requestTimeout: contract.milliseconds(d.options.timeout),
    retry: { initialRetryTime: 100, maxRetryTime: 1000, retries: 10 },
    logLevel: logLevel.ERROR,
  });
}

/** @param {contract.Driver} d */
async function produce(d) {
  const { CompressionTypes, Partitioners } = d.load();
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[d.options.compression];
  if (compression === undefined) throw new contract.Unsupported(`compression ${d.options.compression}`);
  const producer = connect(d).producer({
    idempotent: d.options.idempotent === 'true',
    maxInFlightRequests: 1,
    createPartitioner: Partitioners.DefaultPartitioner,
  });
  await d.call({ op: 'connect', name: 'connect' }, () => producer.connect());
  for await (const id of d.ids()) {
    const send = () => producer.send({ topic: d.entity, compression, messages: [{ value: id }] });
    await d.call({ op: 'publish', name: 'send', id }, send).catch(() => {});
  }
  await d.call({ op: 'close', name: 'disconnect' }, () => producer.disconnect());
}

/** @param {contract.Driver} d */
async function consume(d) {
  const consumer = connect(d).consumer({
    groupId: d.options.group,
    sessionTimeout: 6000,
    rebalanceTimeout: 6000,
    heartbeatInterval: 500,
    maxWaitTimeInMs: contract.milliseconds(d.options.max_wait),
  });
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
  options: { group: 'skewproxy', idempotent: 'true', compression: 'none', timeout: '3s', max_wait: '500ms' },
  roles: { produce, consume },
});
