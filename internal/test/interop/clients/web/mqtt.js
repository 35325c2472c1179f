// MQTT.js in a browser: a login is needed, and a session moves from one node to another.

import mqtt from "./node_modules/mqtt/dist/mqtt.esm.js";

/** @typedef {import("mqtt").MqttClient} Client */

/** @param {unknown} got @param {unknown} want */
function expect(got, want) {
  if (got !== want) throw new Error(`got ${String(got).slice(0, 200)}, want ${String(want).slice(0, 200)}`);
}

/** @param {Client} client @returns {Promise<import("mqtt").IPublishPacket>} */
const nextMessage = (client) => new Promise((resolve) => client.once("message", (_, __, packet) => resolve(packet)));

/** @param {string} url @param {string} otherURL @param {4 | 5} protocolVersion */
async function exchangeMessages(url, otherURL, protocolVersion) {
  const login = { protocolVersion, username: "guest", password: "guest", reconnectPeriod: 0 };
  const lasting = {
    ...login,
    clientId: `page-${protocolVersion}`,
    clean: false,
    properties: { sessionExpiryInterval: 60 },
  };
  const topic = `v${protocolVersion}.0/readings`;
  const publisher = await mqtt.connectAsync(otherURL, login);
  await publisher.publishAsync(topic, "retained", { qos: 1, retain: true });

  const subscriber = await mqtt.connectAsync(url, lasting);
  const first = nextMessage(subscriber);
  await subscriber.subscribeAsync(`v${protocolVersion}.0/+`, { qos: 2 });
  const retained = await first;
  expect(`${retained.topic} ${retained.payload.toString()} ${retained.retain}`, `${topic} retained true`);
  await subscriber.unsubscribeAsync("nothing"); // its answer follows the acknowledgement
  await subscriber.endAsync();

  const large = "0123456789".repeat(50_000);
  await publisher.publishAsync(topic, large, { qos: 2 });
  const resumed = mqtt.connect(otherURL, lasting);
  const kept = await nextMessage(resumed);
  expect(kept.payload.toString(), large);
  expect(kept.qos, 2);
  await Promise.all([resumed.endAsync(), publisher.endAsync()]);
}

/** @param {URLSearchParams} query */
export default async function run(query) {
  const [url, otherURL] = query.getAll("url");
  const withoutLogin = await mqtt.connectAsync(url, { protocolVersion: 5, reconnectPeriod: 0 }).then(
    () => "accepted",
    (/** @type {{code: number}} */ error) => error.code,
  );
  expect(withoutLogin, 0x86);
  await exchangeMessages(url, otherURL, 4);
  await exchangeMessages(url, otherURL, 5);
}
