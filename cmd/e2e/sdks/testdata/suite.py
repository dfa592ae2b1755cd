"""The Python SDK against the daemons, topics and groups that sdks_test.go prepares."""

import os
import queue
import sys
import time
import unittest
from pathlib import Path

from rocketmq import (
    ClientConfiguration, ConsumeResult, Credentials, FilterExpression, LitePushConsumer, Message, MessageListener,
    Producer, PushConsumer, SimpleConsumer, TransactionChecker, TransactionResolution,
)
from rocketmq.grpc_protocol import FilterType

PATIENCE = 14
INVISIBLE = 300
LARGE = "订单 " * 5000
OPEN = ClientConfiguration(os.environ["ENDPOINT"], Credentials(), request_timeout=PATIENCE)


def draft(topic, body, **fields):
    message = Message()
    message.topic, message.body = topic, body.encode()
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def started(client):
    client.startup()
    return client


def simple(topic, expression=None, config=OPEN, **options):
    return started(SimpleConsumer(config, f"g{time.time_ns()}", {topic: expression or FilterExpression()}, await_duration=1, **options))


class Inbox(MessageListener):
    def __init__(self, accept=lambda message: True):
        self.accept, self.received = accept, queue.Queue()

    def consume(self, message):
        accepted = self.accept(message)
        self.received.put((message.body.decode(), message.delivery_attempt))
        return ConsumeResult.SUCCESS if accepted else ConsumeResult.FAILURE

    def take(self, count):
        return [self.received.get(timeout=PATIENCE) for _ in range(count)]


class CommitChecked(TransactionChecker):
    def check(self, message):
        return TransactionResolution.COMMIT if message.body == b"checked" else TransactionResolution.TRANSACTION_RESOLUTION_UNSPECIFIED


class Suite(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.producer = started(Producer(OPEN, ("transaction",), CommitChecked()))

    def expect(self, consumer, *bodies):
        received, deadline = [], time.monotonic() + PATIENCE
        while len(received) < len(bodies) and time.monotonic() < deadline:
            received += consumer.receive(32, INVISIBLE) or []
        self.assertCountEqual([message.body.decode() for message in received], bodies)
        return received

    def test_a_compressed_remoting_message_arrives_whole(self):
        [got] = self.expect(simple("from-remoting"), LARGE)
        self.assertFalse(got.corrupted)
        self.assertEqual((got.message_id, got.tag, set(got.keys), got.properties["region"]), (os.environ["REMOTING_ID"], "已付", {"k1", "k2"}, "东"))

    def test_a_message_for_the_remoting_client_is_accepted(self):
        message = draft("to-remoting", LARGE, tag="已付", keys="k1")
        message.keys = "k2"  # the setter adds
        message.add_property("region", "东")
        Path("sent-id").write_text(self.producer.send(message).message_id)

    def test_filters_and_a_changed_invisible_time(self):
        for tag in "abc":
            self.producer.send(draft("filtered", tag, tag=tag))
        self.expect(simple("filtered", FilterExpression("a || c")), "a", "c")
        consumer = simple("filtered", FilterExpression("TAGS = 'b'", FilterType.SQL))
        consumer.change_invisible_duration(self.expect(consumer, "b")[0], 1)
        [again] = self.expect(consumer, "b")
        self.assertEqual(again.delivery_attempt, 2)
        consumer.ack(again)

    def test_a_push_consumer_gets_a_failed_message_again(self):
        self.producer.send(draft("retried", "m"))
        inbox = Inbox(lambda message: message.delivery_attempt > 1)
        started(PushConsumer(OPEN, "retry", inbox, {"retried": FilterExpression()}))
        self.assertEqual(inbox.take(2), [("m", 1), ("m", 2)])

    def test_a_fifo_group_keeps_the_order(self):
        for i in range(10):
            self.producer.send(draft("fifo", str(i), message_group="one"))
        inbox = Inbox()
        started(PushConsumer(OPEN, "fifo", inbox, {"fifo": FilterExpression()}))
        self.assertEqual(inbox.take(10), [(str(i), 1) for i in range(10)])

    def test_a_lite_consumer_gets_only_its_own_lite_topic(self):
        inbox = Inbox()
        started(LitePushConsumer(OPEN, "lite", "lite", inbox)).subscribe_lite("a")
        for body in ("b1", "a1", "b2", "a2"):
            self.producer.send(draft("lite", body, lite_topic=body[0]))
        self.assertEqual(inbox.take(2), [("a1", 1), ("a2", 1)])

    def test_a_delayed_message_comes_at_its_time_unless_recalled(self):
        later = self.producer.send(draft("delay", "recalled", delivery_timestamp=int(time.time()) + 3600))
        self.assertEqual(self.producer.recall_message("delay", later.recall_handle), later.message_id)
        due = int(time.time()) + 2
        self.producer.send(draft("delay", "kept", delivery_timestamp=due))
        self.expect(simple("delay"), "kept")
        self.assertGreaterEqual(time.time(), due)

    def test_transactions_are_committed_rolled_back_or_checked(self):
        def begin(body):
            transaction = self.producer.begin_transaction()
            self.producer.send(draft("transaction", body), transaction)
            return transaction

        begin("rolled back").rollback()
        begin("committed").commit()
        begin("checked")
        self.expect(simple("transaction"), "committed", "checked")

    def test_tls_with_a_checked_certificate_and_a_password(self):
        def guarded(password):
            return ClientConfiguration(os.environ["GUARDED_ENDPOINT"], Credentials("admin", password), request_timeout=PATIENCE)

        started(Producer(guarded("admin-secret"), ("orders",), tls_enable=True)).send(draft("orders", "secret"))
        self.expect(simple("orders", config=guarded("admin-secret"), tls_enable=True), "secret")
        with self.assertRaisesRegex(Exception, "failed to fetch topic:orders route"):
            started(Producer(guarded("wrong"), ("orders",), tls_enable=True)).send(draft("orders", "refused"))


if __name__ == "__main__":
    result = unittest.main(exit=False, testRunner=unittest.TextTestRunner(sys.stdout, verbosity=2)).result
    sys.stdout.flush()
    os._exit(not result.wasSuccessful())  # a push consumer's shutdown would wait for its open polls
