'use strict';
// The driver of @azure/storage-queue. Beside the sound strategy it has fragile ones,
// each a model of one mistake seen in production.

const contract = require('../contract.js');

/**
 * @typedef {import('@azure/storage-queue').QueueClient} QueueClient
 * @typedef {import('@azure/storage-queue').DequeuedMessageItem} Message
 */

const STRATEGIES = [
  'sound',
  'defers-deletes', // sends its deletes in order, in buckets of ten
  'keeps-poison', // never removes a message whose handler fails
  'never-extends', // works past the visibility timeout
  'skips-seen', // leaves alone a message that it has handled before
];
const WORKERS = 8; // messages handled at a time
const TRIES = 3; // deliveries of a failing message, before it is moved aside
const BUCKET = 10;
const PAUSE_MS = 500; // after an empty receive or a failure

/**
 * @param {contract.Driver} d
 * @param {string} name
 * @returns {QueueClient}
 */
function open(d, name) {
  const { QueueClient } = d.load();
  return new QueueClient(process.env.AZURE_STORAGE_CONNECTION_STRING, name);
}

/**
 * Makes a call with a time limit. It gives undefined for a failure, which has been reported.
 * @template T
 * @param {contract.Driver} d
 * @param {import('../contract.js').Call} details
 * @param {(options: { abortSignal: AbortSignal }) => Promise<T>} action
 */
function attempt(d, details, action) {
  const abortSignal = AbortSignal.timeout(contract.milliseconds(d.options.timeout));
  return d.call(details, () => action({ abortSignal })).catch(() => undefined);
}

class Consumer {
  /** @type {Set<string>} */
  #handled = new Set();
  /** @type {Message[]} */
  #bucket = [];
  #deleting = Promise.resolve();
  #settled = new Set();

  /** @param {contract.Driver} d */
  constructor(d) {
    this.d = d;
    this.queue = open(d, d.entity);
    this.strategy = d.options.strategy;
    this.visibility = contract.milliseconds(d.options.visibility) / 1000;
    if (!STRATEGIES.includes(this.strategy)) throw new contract.Unsupported(`strategy ${this.strategy}`);
  }

  async run() {
    /** @type {Set<Promise<unknown>>} */
    const working = new Set();
    while (this.d.more(this.#settled.size)) {
      const wanted = { numberOfMessages: WORKERS - working.size, visibilityTimeout: this.visibility };
      const reply = await attempt(this.d, { op: 'poll', name: 'receiveMessages', wait_ms: 1 }, (options) =>
        this.queue.receiveMessages({ ...wanted, ...options }),
      );
      for (const message of reply?.receivedMessageItems ?? []) {
        /** @type {Promise<unknown>} */
        const work = this.#handle(message).finally(() => working.delete(work));
        working.add(work);
      }
      if (working.size === WORKERS) await Promise.race(working);
      else if (!reply?.receivedMessageItems.length) await this.d.sleep(PAUSE_MS);
    }
  }

  /** @param {Message} message */
  async #handle(message) {
    this.d.received(message.messageText);
    if (this.#handled.has(message.messageId)) {
      if (this.strategy !== 'skips-seen') await this.#finish(message);
      return;
    }
    await this.#work(message);
    if (this.d.signal.aborted) return;
    if (message.messageText === this.d.options.fail && !(await this.#copyAside(message))) return;
    if (this.strategy !== 'never-extends') this.#handled.add(message.messageId);
    await this.#finish(message);
  }

  /**
   * Spends the handler's time on a message, and keeps it invisible meanwhile.
   * @param {Message} message
   */
  async #work(message) {
    const done = performance.now() + this.d.handlerMs;
    const every = this.strategy === 'never-extends' ? Infinity : (this.visibility * 1000) / 3;
    for (let wait = every; wait < done - performance.now(); ) {
      await this.d.sleep(wait);
      if (this.d.signal.aborted) return;
      const reply = await attempt(this.d, { op: 'renew', name: 'updateMessage', id: message.messageText }, (options) =>
        this.queue.updateMessage(message.messageId, message.popReceipt, undefined, this.visibility, options),
      );
      message.popReceipt = reply?.popReceipt ?? message.popReceipt;
      wait = reply ? every : PAUSE_MS;
    }
    await this.d.sleep(done - performance.now());
  }

  /**
   * Copies a failing message to the poison queue once it has had its tries, and says whether it did.
   * @param {Message} message
   */
  async #copyAside(message) {
    if (message.dequeueCount < TRIES || this.strategy === 'keeps-poison') return false;
    const poison = open(this.d, `${this.d.entity}-poison`);
    const copied = poison.createIfNotExists().then(() => poison.sendMessage(message.messageText));
    return copied.then(Boolean, () => false);
  }

  /** @param {Message} message */
  async #finish(message) {
    if (this.strategy !== 'defers-deletes') return this.#delete(message);
    if (this.#bucket.push(message) < BUCKET) return;
    for (const next of this.#bucket.splice(0)) this.#deleting = this.#deleting.then(() => this.#delete(next));
  }

  /**
   * Gives up on a failure, since the message then comes back.
   * @param {Message} message
   */
  async #delete(message) {
    const deleted = await attempt(this.d, { op: 'settle', name: 'deleteMessage', id: message.messageText }, (options) =>
      this.queue.deleteMessage(message.messageId, message.popReceipt, options),
    );
    if (deleted) this.#settled.add(message.messageText);
  }
}

/** @param {contract.Driver} d */
async function produce(d) {
  const queue = open(d, d.entity);
  for await (const id of d.ids()) {
    await attempt(d, { op: 'publish', name: 'sendMessage', id }, (options) => queue.sendMessage(id, options));
  }
}

contract.main({
  module,
  sdk: '@azure/storage-queue',
  options: { strategy: 'sound', visibility: '30s', timeout: '5s', fail: '' },
  // The SDK has no time limit of its own for a call.
  settings: (d) => ({
    abortSignal: d.options.timeout,
    ...(d.role === 'consume' && { visibilityTimeout: d.options.visibility }),
  }),
  roles: { produce, consume: (d) => new Consumer(d).run() },
});
