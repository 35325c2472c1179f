// @ts-check
// Uses the broker as applications use rhea. A client of AMQP 0-9-1 answers on the queue "echo".
// With a ws:// URL as its argument it connects over WebSocket.
import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { after, test } from "node:test";
import rhea from "rhea";
import WebSocket from "ws";

const url = new URL(process.env.AMQP_URL ?? "");
const webSocketURL = process.argv[2];
/** @type {any} */
const route = webSocketURL
  ? { connection_details: rhea.websocket_connect(WebSocket)(webSocketURL, ["amqp"], {}) }
  : { host: url.hostname, port: Number(url.port) };
const connection = rhea.connect({ ...route, username: url.username, password: url.password, reconnect: false });
after(() => connection.close());

/** @param {string} address @returns {Promise<import("rhea").Sender>} */
async function openSender(address) {
  const sender = connection.open_sender(address);
  await once(sender, "sendable");
  return sender;
}

test("more messages than a session's window arrive in order", async () => {
  const queue = randomUUID();
  const sender = await openSender(queue);
  const count = 5000;
  const large = randomBytes(500_000);
  const arrivals = on(connection.open_receiver(`/queues/${queue}`), "message");
  let sent = 0;
  const send = () => {
    while (sent < count && sender.sendable()) sender.send({ message_id: sent, body: sent++ % 1000 ? "small" : large });
  };
  sender.on("sendable", send);
  send();
  let received = 0;
  for await (const [{ message }] of arrivals) {
    assert.deepEqual([message.message_id, message.body], [received, received % 1000 ? "small" : large]);
    if (++received === count) break;
  }
});

test("a message crosses to AMQP 0-9-1 and back", async () => {
  const replies = connection.open_receiver({ source: { address: "", dynamic: true } });
  await once(replies, "receiver_open");
  const sender = await openSender("/queues/echo");
  for (const body of [rhea.message.data_section(Buffer.from("bytes")), { total: 5 }]) {
    sender.send({ message_id: "m1", reply_to: replies.source.address, application_properties: { colour: "red" }, body });
    const [{ message }] = await once(replies, "message");
    assert.deepEqual([message.correlation_id, message.body], ["m1", body]);
    assert.deepEqual(message.application_properties, { colour: "red", "seen-by": "0-9-1" });
  }
});

test("a refused link spares its session", async () => {
  const receiver = connection.open_receiver("/queues/missing");
  await once(receiver, "receiver_error");
  assert.equal(/** @type {import("rhea").AmqpError} */ (receiver.error).condition, "amqp:not-found");
  const sender = await openSender("/exchanges/amq.direct/nobody");
  sender.send({ body: 1 });
  await once(sender, "released");
});
