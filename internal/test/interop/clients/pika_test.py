"""Uses the broker as applications use pika."""

import datetime
import decimal
import os
import unittest
from typing import Any

import pika
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

PATIENCE_SECONDS = 60
REPLY_TO = "amq.rabbitmq.reply-to"


class PikaTest(unittest.TestCase):
    def setUp(self) -> None:
        self.channel = self.connect()
        self.channel.confirm_delivery()

    def connect(self) -> Any:
        connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))
        self.addCleanup(connection.close)
        return connection.channel()

    def declare(self, name: str, **arguments: object) -> str:
        extensions = {"x-" + key.replace("_", "-"): value for key, value in arguments.items()}
        self.channel.queue_declare(name, durable=True, arguments=extensions)
        return name

    def drain(self, queue: str) -> list[bytes]:
        bodies = []
        while (body := self.channel.basic_get(queue, auto_ack=True)[2]) is not None:
            bodies.append(body)
        return bodies

    def test_properties_and_headers_arrive_unchanged(self) -> None:
        queue = self.declare("properties")
        headers = {
            "text": "zürich", "bytes": b"\xff", "large": 1 << 40, "flag": True, "none": None, "price": decimal.Decimal("1.25"),
            "when": datetime.datetime(2030, 1, 2, 3, 4, 5), "nested": {"list": [1, "two"]},
        }
        sent = pika.BasicProperties(
            content_type="text/plain", headers=headers, delivery_mode=2, priority=3, correlation_id="c", user_id="guest",
        )
        body = os.urandom(300_000)
        self.channel.basic_publish("", queue, body, sent)
        _, received, received_body = self.channel.basic_get(queue, auto_ack=True)
        self.assertEqual(vars(received), vars(sent))
        self.assertEqual(received_body, body)

    def test_confirms_report_returns_and_full_queues(self) -> None:
        with self.assertRaises(UnroutableError):
            self.channel.basic_publish("amq.direct", "nowhere", b"", mandatory=True)
        queue = self.declare("full", max_length=1, overflow="reject-publish")
        self.channel.basic_publish("", queue, b"kept")
        with self.assertRaises(NackError):
            self.channel.basic_publish("", queue, b"refused")
        self.assertEqual(self.drain(queue), [b"kept"])

    def test_a_poison_message_is_dead_lettered(self) -> None:
        dead = self.declare("dead")
        queue = self.declare("poison", queue_type="quorum", delivery_limit=2, dead_letter_exchange="", dead_letter_routing_key=dead)
        self.channel.basic_publish("", queue, b"poison")
        deliveries = self.channel.consume(queue, inactivity_timeout=PATIENCE_SECONDS)
        for count in (None, 1, 2):
            method, properties, _ = next(deliveries)
            self.assertEqual((properties.headers or {}).get("x-delivery-count"), count)
            self.channel.basic_nack(method.delivery_tag)
        _, properties, _ = next(self.connect().consume(dead, inactivity_timeout=PATIENCE_SECONDS))
        self.assertEqual(properties.headers["x-first-death-reason"], "delivery_limit")

    def test_a_transaction_moves_a_message(self) -> None:
        source, target = self.declare("source"), self.declare("target")
        self.channel.basic_publish("", source, b"order")
        mover = self.connect()
        mover.tx_select()
        method, _, body = mover.basic_get(source)
        for end, arrived in ((mover.tx_rollback, []), (mover.tx_commit, [b"order"])):
            mover.basic_publish("", target, body)
            mover.basic_ack(method.delivery_tag)
            end()
            self.assertEqual(self.drain(target), arrived)
        mover.close()
        self.assertEqual(self.drain(source), [])

    def test_direct_reply_to(self) -> None:
        queue = self.declare("requests")
        replies: list[bytes] = []
        caller = self.connect()
        caller.basic_consume(REPLY_TO, lambda *delivery: replies.append(delivery[3]), auto_ack=True)
        caller.basic_publish("", queue, b"ping", pika.BasicProperties(reply_to=REPLY_TO))
        _, request, _ = next(self.channel.consume(queue, inactivity_timeout=PATIENCE_SECONDS))
        self.channel.basic_publish("", request.reply_to, b"pong", mandatory=True)
        caller.connection.process_data_events(PATIENCE_SECONDS)
        self.assertEqual(replies, [b"pong"])

    def test_deleting_a_queue_ends_its_consumer(self) -> None:
        queue = self.declare("doomed")
        self.channel.basic_publish("", queue, b"last")
        deliveries = self.connect().consume(queue, inactivity_timeout=PATIENCE_SECONDS)
        self.assertEqual(next(deliveries)[2], b"last")
        self.channel.queue_delete(queue)
        self.assertEqual(next(deliveries, "ended"), "ended")

    def test_an_error_closes_only_its_channel(self) -> None:
        queue = self.declare("strict", message_ttl=1000)
        with self.assertRaisesRegex(ChannelClosedByBroker, "406.*inequivalent arg 'x-message-ttl'"):
            self.channel.connection.channel().queue_declare(queue, durable=True)
        self.assertEqual(self.channel.queue_declare(queue, passive=True).method.queue, queue)
