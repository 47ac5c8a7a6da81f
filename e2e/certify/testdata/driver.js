'use strict';
// A driver for a tcp proxy that behaves as its option `act`, or else its argument, says.
const fs = require('node:fs');
const net = require('node:net');
const readline = require('node:readline');

const print = (text) => new Promise((resolve) => process.stdout.write(text, resolve));
const say = (report) => print(JSON.stringify(report) + '\n');
const forever = () => new Promise(() => setInterval(() => {}, 1000));

const acts = {
  pass() {},
  crash: () => process.exit(7),
  async hang() {
    await say({ event: 'start', call: 1, op: 'publish', name: 'send', id: 'm1' });
    await forever();
  },
  async flood() {
    for (;;) await print('x'.repeat(1 << 20));
  },
  garbage: () => print('{"event":"start",\n'),
  unsupported: () => say({ event: 'unsupported', reason: 'no such feature' }),
  flaky({ marker }) {
    fs.mkdirSync(marker); // it throws the second time
  },
  async hostile({ text }) {
    await say({ event: 'start', call: 1, op: 'publish', name: text, id: text });
    await say({ event: 'end', call: 1, outcome: 'failed', error: text });
    await print(text + '\n');
    process.exit(1);
  },
};

readline.createInterface({ input: process.stdin }).once('line', async (line) => {
  const { options } = JSON.parse(line);
  const act = options.act ?? process.argv[2] ?? 'pass';
  if (act === 'stillborn') process.exit(9);
  await say({ event: 'ready', sdk: options.text ?? 'toy', version: '1' });
  const [host, port] = process.env.SKEWPROXY_ADDR.split(':');
  await new Promise((resolve) => net.connect(Number(port), host).on('close', resolve).end().resume());
  await acts[act](options);
  await say({ event: 'done' });
  process.exit(0);
});
