// Puts a token and a body on the wire, in each kind of frame that can hold one.
// Its argument is a file from whose folder the SDK can be loaded.
const { ServiceBusClient } = require('node:module').createRequire(process.argv[2])('@azure/service-bus');

async function main() {
  const token = 'SharedAccessSignature sr=sb%3A%2F%2Flocalhost&sig=$SIGNATURE&se=4102444800&skn=k';
  const endpoint = `Endpoint=sb://${process.env.SKEWPROXY_ADDR};UseDevelopmentEmulator=true`;
  const client = new ServiceBusClient(`${endpoint};SharedAccessSignature=${token}`);
  const sender = client.createSender(process.env.SKEWPROXY_ENTITY);
  const receiver = client.createReceiver(process.env.SKEWPROXY_ENTITY);
  await sender.sendMessages([{ body: '$BODY' }]);
  await sender.scheduleMessages({ body: '$BODY' }, new Date(Date.now() + 3600e3));
  await receiver.peekMessages(3);
  const messages = await receiver.receiveMessages(2);
  for (const message of messages) await receiver.renewMessageLock(message);
  await receiver.completeMessage(messages[0]);
  await client.close();
}

main();
