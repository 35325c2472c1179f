// stompjs in a browser: a login is needed, bodies arrive whole, and a durable subscription moves to another node.

import { Client } from "./node_modules/@stomp/stompjs/esm6/index.js";

/** @typedef {import("@stomp/stompjs").IMessage} Message */
/** @typedef {import("@stomp/stompjs").StompHeaders} Headers */

const guest = { login: "guest", passcode: "guest" };

/** @param {unknown} got @param {unknown} want */
function expect(got, want) {
  if (got !== want) throw new Error(`got ${String(got).slice(0, 200)}, want ${String(want).slice(0, 200)}`);
}

/** @param {string} brokerURL @param {Headers} connectHeaders @returns {Promise<Client>} */
function connect(brokerURL, connectHeaders) {
  return new Promise((resolve, reject) => {
    const client = new Client({ brokerURL, connectHeaders, reconnectDelay: 0, splitLargeFrames: true });
    client.onConnect = () => resolve(client);
    client.onStompError = (frame) => reject(new Error(frame.body));
    client.activate();
  });
}

/** Sends a frame with the headers that it is given, and waits for its receipt.
 * @param {Client} client @param {(headers: Headers) => void} send @returns {Promise<unknown>} */
function withReceipt(client, send) {
  const receipt = crypto.randomUUID();
  return new Promise((resolve, reject) => {
    client.onStompError = (frame) => reject(new Error(frame.body));
    client.watchForReceipt(receipt, resolve);
    send({ receipt });
  });
}

/** @param {Client} client @param {string} destination @param {Headers} headers @returns {Promise<Message>} */
const firstMessage = (client, destination, headers = {}) =>
  new Promise((resolve) => client.subscribe(destination, resolve, headers));

/** @param {Client} sender @param {Client} receiver */
async function sendBodies(sender, receiver) {
  for (const body of ["", "ünï", "€".repeat(200_000), "€".repeat(600_000)]) {
    const destination = `/queue/text-${body.length}`;
    sender.publish({ destination, body, headers: { note: "a:b\nc" } });
    const message = await firstMessage(receiver, destination);
    expect(message.body, body);
    expect(message.headers.note, "a:b\nc");
  }
  sender.publish({ destination: "/queue/binary", binaryBody: new Uint8Array([0, 255, 0, 128]) });
  expect((await firstMessage(receiver, "/queue/binary")).binaryBody.join(), "0,255,0,128");
}

/** @param {URLSearchParams} query */
export default async function run(query) {
  const [url, otherURL] = query.getAll("url");
  const withoutLogin = await connect(url, {}).then(() => "accepted", String);
  expect(withoutLogin.includes("another origin"), true);

  const [first, second] = await Promise.all([connect(url, guest), connect(otherURL, guest)]);
  expect(first.connectedVersion, "1.2");
  await sendBodies(first, second);

  const durable = { id: "page", durable: "true", "auto-delete": "false", ack: "client" };
  await withReceipt(first, (headers) => first.subscribe("/topic/calls.*", () => {}, { ...durable, ...headers }));
  await first.deactivate();
  /** @type {Promise<Message>} */
  const answer = new Promise((resolve) => (second.onUnhandledMessage = resolve));
  await withReceipt(second, (headers) =>
    second.publish({ destination: "/topic/calls.echo", body: "ping", headers: { ...headers, "reply-to": "/temp-queue/t" } }),
  );

  const resumed = await connect(otherURL, guest);
  const call = await firstMessage(resumed, "/topic/calls.*", durable);
  const transaction = resumed.begin();
  call.ack({ transaction: transaction.id });
  resumed.publish({ destination: call.headers["reply-to"], body: `${call.body}!`, headers: { transaction: transaction.id } });
  transaction.commit();
  expect((await answer).body, "ping!");
  await Promise.all([second.deactivate(), resumed.deactivate()]);
}
