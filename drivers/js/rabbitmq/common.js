'use strict';
// What the RabbitMQ drivers share.

const timers = require('node:timers/promises');

/**
 * Returns AMQP_URL with amqplib's connection options.
 * @param {Record<string, string>} options
 */
function urlWith(options) {
  const url = new URL(process.env.AMQP_URL ?? '');
  for (const [name, value] of Object.entries(options)) url.searchParams.set(name, value);
  return url.href;
}

/**
 * Puts a time limit on a wait, because amqplib has none.
 * @param {number} ms
 * @param {Promise<unknown>} promise
 */
function within(ms, promise) {
  const late = timers.setTimeout(ms, undefined, { ref: false }).then(() => Promise.reject(new Error(`no answer in ${ms} ms`)));
  return Promise.race([promise, late]);
}

/**
 * Waits for a promise, but not past the driver's stop.
 * @param {import('../contract').Driver} d
 * @param {Promise<unknown>} promise
 */
function untilStopped(d, promise) {
  return Promise.race([promise, d.stopped]);
}

module.exports = { urlWith, within, untilStopped };
