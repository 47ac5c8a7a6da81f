// Sends twice a second, with a credential whose tokens last 16 s. Its arguments are
// a file from whose folder packages can be loaded, and the SDK's package.
const load = require('node:module').createRequire(process.argv[2]);
const { ServiceBusClient } = load(process.argv[3]);

const LIFE_S = 16;
const RENEW_AFTER_MS = 5000;
// The SDK renews two minutes before the expiry that the credential reports.
const SDK_MARGIN_MS = 120000;

const credential = {
  async getToken() {
    const claims = JSON.stringify({ exp: Math.floor(Date.now() / 1000) + LIFE_S });
    return {
      token: `e30.${Buffer.from(claims).toString('base64url')}.not-a-real-signature`,
      expiresOnTimestamp: Date.now() + RENEW_AFTER_MS + SDK_MARGIN_MS,
    };
  },
};

// With a credential the SDK dials TLS on a fixed port, so a WebSocket leads it to the proxy.
class ProxySocket extends load('ws') {
  constructor(_url, protocols) {
    super(`ws://${process.env.SKEWPROXY_ADDR}/`, protocols);
  }
}

const client = new ServiceBusClient('localhost', credential, { webSocketOptions: { webSocket: ProxySocket } });
const sender = client.createSender(process.env.SKEWPROXY_ENTITY);

async function main() {
  for (let n = 1; ; n++) {
    await sender.sendMessages({ body: `m${n}` }).catch((error) => console.error(error.message));
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}

main();
