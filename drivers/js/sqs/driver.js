'use strict';
// The driver of sqs-consumer, which only consumes. Releases before 6 are built on
// version 2 of the AWS SDK, pinned here to one that speaks the query protocol.

const contract = require('../contract.js');

/**
 * @typedef {object} Message
 * @property {string} Body
 * @property {Record<string, string>} [Attributes]
 */

const BATCH_SIZE = 10;
const LONG_POLL_MS = 20_000; // the library's own
const TRIES = 3; // deliveries of a failing message, before it is given up

/**
 * Returns how many milliseconds a request may take, or 0 for the SDK's default.
 * @param {contract.Driver} d
 */
function requestTimeout(d) {
  return d.options.timeout ? LONG_POLL_MS + contract.milliseconds(d.options.timeout) : 0;
}

/**
 * Returns the consumer's options that differ from the library's defaults.
 * @param {contract.Driver} d
 */
function changedOptions(d) {
  const visibilityTimeout = contract.milliseconds(d.options.visibility) / 1000;
  return { batchSize: BATCH_SIZE, visibilityTimeout, heartbeatInterval: visibilityTimeout / 3 };
}

/** @param {contract.Driver} d */
function settings(d) {
  const changed = Object.entries({ ...changedOptions(d), requestTimeout: requestTimeout(d) });
  return Object.fromEntries(changed.filter(([, value]) => value).map(([name, value]) => [name, String(value)]));
}

/**
 * Returns the AWS client that this release of the library takes.
 * @param {contract.Driver} d
 */
function client(d) {
  const timeout = requestTimeout(d);
  if (/-[45]\./.test(d.options.sdk)) {
    const SQS = module.require('aws-sdk/clients/sqs');
    return new SQS({ endpoint: process.env.AWS_ENDPOINT_URL_SQS, ...(timeout && { httpOptions: { timeout } }) });
  }
  const { SQSClient } = module.require('@aws-sdk/client-sqs');
  return new SQSClient(timeout ? { requestHandler: { requestTimeout: timeout, throwOnRequestTimeout: true } } : {});
}

/** @param {contract.Driver} d */
async function consume(d) {
  /** @type {Map<Message, (error?: unknown) => void>} The library deletes a message when its handler returns. */
  const deleting = new Map();
  /** @param {Message} message */
  const handleMessage = async (message) => {
    await d.handle(message.Body);
    if (d.signal.aborted) throw new Error('stopped');
    if (message.Body === d.options.fail && Number(message.Attributes?.ApproximateReceiveCount) < TRIES) throw new Error('failed');
    deleting.set(message, d.start({ op: 'settle', name: 'deleteMessage', id: message.Body }));
    return message;
  };
  /** @param {Message[]} messages */
  const handleMessageBatch = (messages) => Promise.all(messages.map(handleMessage));

  const library = d.load();
  const consumer = (library.Consumer ?? library).create({
    queueUrl: process.env.SQS_QUEUE_URL,
    sqs: client(d),
    attributeNames: ['ApproximateReceiveCount'],
    ...changedOptions(d),
    ...(d.options.batch === 'true' ? { handleMessageBatch } : { handleMessage }),
  });

  consumer.on('error', (/** @type {Error} */ error, /** @type {Message | Message[]} */ about = []) => {
    const failed = [about].flat().filter((message) => deleting.has(message) && /delete/.test(error.message));
    if (failed.length === 0) d.error(/visibility/i.test(error.message) ? 'renew' : 'poll', error);
    for (const message of failed) {
      deleting.get(message)?.(error);
      deleting.delete(message);
    }
  });
  // A message that the library has not called processed by the end of its batch was not deleted.
  consumer.on('response_processed', () => {
    for (const end of deleting.values()) end('not reported as processed');
    deleting.clear();
  });
  const finished = new Promise((resolve) => {
    const settled = new Set();
    consumer.on('message_processed', (/** @type {Message} */ message) => {
      deleting.get(message)?.();
      deleting.delete(message);
      if (!d.more(settled.add(message.Body).size)) resolve(undefined);
    });
  });

  // An application has other work, which keeps it alive when its consumer has stopped polling.
  const alive = setInterval(() => {}, 60_000);
  consumer.start();
  await Promise.race([finished, d.stopped]);
  consumer.stop();
  clearInterval(alive);
}

contract.main({
  module,
  sdk: 'sqs-consumer',
  options: { visibility: '30s', timeout: '', fail: '', batch: 'false' },
  settings,
  roles: { consume },
});
