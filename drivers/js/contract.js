'use strict';
// The driver contract for JavaScript. See docs/drivers.md.

const fs = require('node:fs');
const path = require('node:path');
const readline = require('node:readline');
const timers = require('node:timers/promises');
const { parseArgs } = require('node:util');

/**
 * @typedef {object} Workload
 * @property {number} version
 * @property {string} role
 * @property {string} entity
 * @property {number} count 0 is "until stopped".
 * @property {number} handler_ms
 * @property {number} interval_ms
 * @property {Record<string, string>} options
 *
 * @typedef {object} Call
 * @property {string} op publish, poll, settle, renew, subscribe, close, ...
 * @property {string} name The SDK's name for the call.
 * @property {string} [id] Its message.
 * @property {number} [wait_ms] How long the SDK was asked to wait for messages.
 *
 * @typedef {object} Spec
 * @property {{ paths: string[], require: (name: string) => any }} module The driver's own `module`.
 * @property {string} sdk The package under test. The option `sdk` names another, such as an alias.
 * @property {Record<string, string>} [options] The options it knows, with their defaults.
 * @property {(driver: Driver) => Record<string, string>} [settings] What it changes from the SDK's defaults for a workload.
 * @property {Record<string, (driver: Driver) => Promise<void>>} roles
 */

/** Thrown by a role that can't do its workload. */
class Unsupported extends Error {}

/** @param {Record<string, unknown>} line */
function report(line) {
  process.stdout.write(JSON.stringify(line) + '\n');
}

/** A workload, and the means to report on it. */
class Driver {
  #calls = 0;
  #module;

  /**
   * @param {Spec} spec
   * @param {Workload} workload
   * @param {AbortSignal} signal
   */
  constructor(spec, workload, signal) {
    this.#module = spec.module;
    this.role = workload.role;
    this.entity = workload.entity;
    this.count = workload.count;
    this.handlerMs = workload.handler_ms;
    this.intervalMs = workload.interval_ms;
    /** @type {Record<string, string>} */
    this.options = { sdk: spec.sdk, ...spec.options, ...workload.options };
    /** Aborted when the driver is told to stop. */
    this.signal = signal;
    /** @type {Promise<void>} Resolves then. */
    this.stopped = new Promise((resolve) => {
      if (signal.aborted) resolve();
      signal.addEventListener('abort', () => resolve());
    });
  }

  /** Loads the SDK. */
  load() {
    return this.#module.require(this.options.sdk);
  }

  /**
   * Whether there is work left after `finished` messages.
   * @param {number} finished
   */
  more(finished) {
    return !this.signal.aborted && (this.count === 0 || finished < this.count);
  }

  /**
   * Waits, but not past the stop.
   * @param {number} ms
   */
  async sleep(ms) {
    if (ms > 0) await timers.setTimeout(ms, undefined, { signal: this.signal }).catch(() => {});
  }

  /** Yields the ids to publish, one each interval. */
  async *ids() {
    for (let n = 0; this.more(n); n++) {
      if (n > 0) await this.sleep(this.intervalMs);
      if (!this.signal.aborted) yield `m${n + 1}`;
    }
  }

  /**
   * Reports that the SDK handed a message over.
   * @param {string} id
   */
  received(id) {
    report({ event: 'received', id });
  }

  /**
   * Reports a message as received, and works on it for the handler's time.
   * @param {string} id
   */
  async handle(id) {
    this.received(id);
    await this.sleep(this.handlerMs);
  }

  /**
   * Reports a call's start. Call the result when it returns, with its error if it has one.
   * @param {Call} details
   * @returns {(error?: unknown, outcome?: 'failed' | 'unknown') => void}
   */
  start(details) {
    const call = ++this.#calls;
    report({ event: 'start', call, ...details });
    return (error, outcome = 'failed') =>
      report(error ? { event: 'end', call, outcome, error: String(error) } : { event: 'end', call, outcome: 'ok' });
  }

  /**
   * Makes a call and reports it. Its result or its error is passed on.
   * @template T
   * @param {Call} details
   * @param {() => T | Promise<T>} action
   * @returns {Promise<T>}
   */
  async call(details, action) {
    const end = this.start(details);
    try {
      const result = await action();
      end();
      return result;
    } catch (error) {
      end(error ?? 'rejected');
      throw error;
    }
  }

  /**
   * Reports a failure that the SDK announced unasked.
   * @param {string} op
   * @param {unknown} error
   * @param {string} [id]
   */
  error(op, error, id) {
    report({ event: 'error', op, id, error: String(error) });
  }
}

/**
 * Reads a duration such as 200ms or 1.5s, as milliseconds.
 * @param {string} text
 */
function milliseconds(text) {
  const match = /^(\d+(?:\.\d+)?)(ms|s|m)$/.exec(text);
  if (!match) throw new Error(`"${text}" is not a duration; write it like 200ms or 20s`);
  return Number(match[1]) * ({ s: 1000, m: 60000 }[match[2]] ?? 1);
}

/**
 * Reads the workload's line, and stops the driver when the input ends.
 * @param {AbortController} stop
 * @returns {Promise<Partial<Workload>>}
 */
async function readLine(stop) {
  const input = readline.createInterface({ input: process.stdin });
  const line = await new Promise((resolve, reject) => {
    input.once('line', resolve).once('close', () => {
      stop.abort();
      reject(new Error('the input ended before the workload'));
    });
  });
  return JSON.parse(line);
}

/**
 * Lays the command line's flags over a workload.
 * @param {Partial<Workload>} given
 * @returns {Workload}
 */
function withFlags(given) {
  const text = /** @type {const} */ ({ type: 'string' });
  const { values } = parseArgs({
    options: { role: text, entity: text, count: text, handler: text, interval: text, option: { ...text, multiple: true } },
  });
  if (values.count && !/^\d+$/.test(values.count)) throw new Error(`--count: "${values.count}" is not a whole number`);
  const options = { ...given.options };
  for (const option of values.option ?? []) {
    const at = option.indexOf('=');
    if (at < 1) throw new Error(`--option: write "${option}" as NAME=VALUE`);
    options[option.slice(0, at)] = option.slice(at + 1);
  }
  return {
    version: given.version ?? 1,
    role: values.role ?? given.role ?? 'consume',
    entity: values.entity ?? given.entity ?? process.env.SKEWPROXY_ENTITY ?? 'skewproxy',
    count: Number(values.count ?? given.count ?? 0),
    handler_ms: values.handler ? milliseconds(values.handler) : (given.handler_ms ?? 0),
    interval_ms: values.interval ? milliseconds(values.interval) : (given.interval_ms ?? 0),
    options,
  };
}

/**
 * Reads a package's name and version from its manifest, which its exports may hide.
 * @param {Spec} spec
 * @param {string} name
 */
function identify(spec, name) {
  const manifest = spec.module.paths.map((dir) => path.join(dir, name, 'package.json')).find(fs.existsSync);
  if (!manifest) throw new Error(`${name} is not installed; run npm ci in the driver's folder`);
  const found = JSON.parse(fs.readFileSync(manifest, 'utf8'));
  return { sdk: found.name, version: found.version };
}

/**
 * @param {Spec} spec
 * @param {AbortController} stop
 */
async function run(spec, stop) {
  const workload = withFlags(process.env.SKEWPROXY_DRIVER === '1' ? await readLine(stop) : {});
  const driver = new Driver(spec, workload, stop.signal);
  const unknown = Object.keys(workload.options).find((name) => name !== 'sdk' && !Object.hasOwn(spec.options ?? {}, name));
  report({ event: 'ready', ...identify(spec, driver.options.sdk), settings: spec.settings?.(driver) });
  if (workload.version !== 1) throw new Unsupported(`contract version ${workload.version}`);
  if (unknown) throw new Unsupported(`option ${unknown}`);
  if (!Object.hasOwn(spec.roles, workload.role)) throw new Unsupported(`role ${workload.role}`);
  await spec.roles[workload.role](driver).catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  report({ event: 'done' });
}

/**
 * Runs the workload's role and exits: with 1 if the role threw before the stop.
 * @param {Spec} spec
 */
function main(spec) {
  const stop = new AbortController();
  require('node:events').setMaxListeners(0, stop.signal);
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  run(spec, stop)
    .catch((error) => {
      if (error instanceof Unsupported) report({ event: 'unsupported', reason: error.message });
      else console.error(error);
      process.exitCode = error instanceof Unsupported && process.env.SKEWPROXY_DRIVER === '1' ? 0 : 1;
    })
    // One more turn of the event loop lets an SDK's unhandled rejection surface.
    .then(() => timers.setImmediate())
    .then(() => process.stdout.write('', () => process.exit()));
}

module.exports = { main, milliseconds, Driver, Unsupported };
