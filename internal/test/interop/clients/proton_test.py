"""Uses the broker as applications use Qpid Proton. A client of AMQP 0-9-1 answers on the queue "echo"."""

import os
import unittest
import uuid
from typing import Any

from proton import Delivery, Link, Message, Timeout
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import Container, LinkOption
from proton.utils import BlockingConnection, LinkDetached

PATIENCE_SECONDS = 60
URL = os.environ["AMQP_URL"]


class SettleSecond(LinkOption):  # type: ignore[misc]
    def apply(self, link: Any) -> None:
        link.rcv_settle_mode = Link.RCV_SECOND


class Mover(MessagingHandler, TransactionHandler):  # type: ignore[misc]
    """Moves a message in a transaction that it rolls back, and then in one that it commits."""

    def __init__(self, source: str, target: str) -> None:
        super().__init__(prefetch=0, auto_accept=False)
        self.source, self.target = source, target
        self.history: list[str] = []

    def on_start(self, event: Any) -> None:
        self.container = event.container
        self.connection = self.container.connect(URL, reconnect=False)
        self.receiver = self.container.create_receiver(self.connection, self.source)
        self.sender = self.container.create_sender(self.connection, self.target)
        self.container.declare_transaction(self.connection, handler=self)

    def on_transaction_declared(self, event: Any) -> None:
        self.transaction = event.transaction
        self.receiver.flow(1)

    def on_message(self, event: Any) -> None:
        self.transaction.send(self.sender, Message(body=f"{event.message.body} {len(self.history)}"))
        self.transaction.accept(event.delivery)
        if self.history:
            self.transaction.commit()
        else:
            self.transaction.abort()

    def on_transaction_aborted(self, event: Any) -> None:
        self.history.append("aborted")
        self.container.declare_transaction(self.connection, handler=self)

    def on_transaction_committed(self, event: Any) -> None:
        self.history.append("committed")
        self.connection.close()


class ProtonTest(unittest.TestCase):
    def setUp(self) -> None:
        self.connection = BlockingConnection(URL, timeout=PATIENCE_SECONDS, heartbeat=30, max_frame_size=4096)
        self.addCleanup(self.connection.close)

    def test_a_message_arrives_as_it_was_sent(self) -> None:
        sender, receiver = self.connection.create_sender("same"), self.connection.create_receiver("/queues/same")
        bodies: list[object] = ["text", {"total": [1, 2.5, None]}, os.urandom(1_000_000), None]
        for body in bodies:
            sent = Message(body=body, id=uuid.uuid4(), subject="s", properties={"n": 1}, durable=True)
            self.assertEqual(sender.send(sent).remote_state, Delivery.ACCEPTED)
            got = receiver.receive()
            receiver.accept()
            self.assertEqual((got.body, got.id, got.subject, got.properties), (body, sent.id, "s", {"n": 1}))

    def test_to_and_from_amqp_091(self) -> None:
        replies = self.connection.create_receiver(None, dynamic=True)
        sender = self.connection.create_sender("/queues/echo")
        for body, inferred in ((b"bytes", True), ("a value", False)):
            request = Message(body=body, inferred=inferred, id=uuid.uuid4(), properties={"colour": "red"})
            request.reply_to = replies.link.remote_source.address
            sender.send(request)
            reply = replies.receive()
            replies.accept()
            self.assertEqual((reply.body, reply.correlation_id), (body, request.id))
            self.assertEqual(reply.properties, {"colour": "red", "seen-by": "0-9-1"})

    def test_outcomes(self) -> None:
        nowhere = self.connection.create_sender("/exchanges/amq.direct/nobody")
        self.assertEqual(nowhere.send(Message(body=1), error_states=[]).remote_state, Delivery.RELEASED)
        with self.assertRaisesRegex(LinkDetached, "amqp:not-found"):
            self.connection.create_receiver("/queues/missing")

    def test_settle_mode_second(self) -> None:
        self.connection.create_sender("second").send(Message(body=1))
        receiver = self.connection.create_receiver("second", options=SettleSecond())
        receiver.receive()
        delivery = receiver.fetcher.unsettled.popleft()
        delivery.update(Delivery.ACCEPTED)
        self.connection.wait(lambda: delivery.settled)

    def test_transactions(self) -> None:
        self.connection.create_sender("todo").send(Message(body="job"))
        mover = Mover("todo", "done")
        Container(mover).run()
        self.assertEqual(mover.history, ["aborted", "committed"])
        self.assertEqual(self.connection.create_receiver("done").receive().body, "job 1")
        with self.assertRaises(Timeout):
            self.connection.create_receiver("todo").receive(timeout=0.3)
