// Uses toxiproxy-node-client as a test suite would: node use.js CONTROL UPSTREAM
const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { Toxiproxy } = require('toxiproxy-node-client');

async function roundTrip(address) {
  const [host, port] = address.split(':');
  const socket = net.connect(Number(port), host);
  const start = performance.now();
  socket.write('x');
  await once(socket, 'data');
  socket.destroy();
  return performance.now() - start;
}

async function main(control, upstream) {
  const api = new Toxiproxy(`http://${control}`);
  assert.ok(JSON.parse(await api.getVersion()).version);

  const proxy = await api.createProxy({ name: 'node', listen: '127.0.0.1:0', upstream });
  await assert.rejects(api.createProxy({ name: 'node', listen: '127.0.0.1:0', upstream }), /409/);
  const toxic = await proxy.addToxic({ type: 'latency', attributes: { latency: 100 } });
  assert.ok((await roundTrip(proxy.listen)) >= 99);
  await toxic.update({ attributes: { latency: 200 } });
  assert.equal((await proxy.getToxic('latency_downstream')).attributes.latency, 200);
  assert.ok((await roundTrip(proxy.listen)) >= 199);
  await toxic.remove();

  assert.equal((await proxy.update({ ...proxy.toJson(), enabled: false })).enabled, false);
  await api.reset();
  await roundTrip((await api.get('node')).listen);

  await api.populate([{ name: 'second', listen: '127.0.0.1:0', upstream }]);
  await proxy.remove();
  assert.deepEqual(Object.keys(await api.getAll()), ['second']);
}

main(...process.argv.slice(2));
