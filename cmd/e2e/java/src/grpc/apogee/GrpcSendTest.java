package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GrpcSendTest extends GrpcEndToEnd {
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFirstSendToANewTopicArrivesWholeWithOrWithoutTls(boolean tls) throws Exception {
        String topic = name();
        Producer producer = closedAfterTest(producerOf(topic).setClientConfiguration(configure().enableSsl(tls).build()).build());
        SendReceipt sent = producer.send(draft(topic, "订单 1").setTag("已付").setKeys("k1", "k2").addProperty("region", "东").build());

        MessageView got = expect(simple(topic)::receive, "订单 1").getFirst();
        assertEquals(sent.getMessageId(), got.getMessageId());
        assertEquals(topic, got.getTopic());
        assertEquals(Optional.of("已付"), got.getTag());
        assertEquals(List.of("k1", "k2"), sorted(got.getKeys()));
        assertEquals(Map.of("region", "东"), got.getProperties());
        assertEquals(1, got.getDeliveryAttempt());
    }

    @Test
    void concurrentSendsAreEachStoredOnce() throws Exception {
        String topic = newTopic(4);
        Producer producer = sender(topic);
        List<String> bodies = IntStream.range(0, 200).mapToObj(i -> "m" + i).toList();
        bodies.stream().map(body -> producer.sendAsync(draft(topic, body).build())).toList().forEach(CompletableFuture::join);

        expect(simple(topic)::receive, bodies.toArray(String[]::new));
    }

    @Test
    void theLargestBodyArrives() throws Exception {
        String topic = newTopic(1);
        String body = "x".repeat(4 << 20);
        sender(topic).send(draft(topic, body).build());

        expect(simple(topic)::receive, body);
    }

    @Test
    void aMessageOfAnotherTypeThanItsTopicIsRefused() throws Exception {
        String topic = typedTopic("FIFO", 1);
        Producer producer = sender(topic);

        Exception refusal = assertThrows(Exception.class, () -> producer.send(draft(topic, "no group").build()));
        assertTrue(refusal.toString().contains("message type"), refusal::toString);
    }

    @Test
    void aDelayedMessageComesAtItsTime() throws Exception {
        String topic = typedTopic("DELAY", 1);
        SimpleConsumer consumer = simple(topic);
        Producer producer = sender(topic);
        long due = System.currentTimeMillis() + 2000;
        producer.send(draft(topic, "later").setDeliveryTimestamp(due).build());

        MessageView got = expect(consumer::receive, "later").getFirst();
        assertFalse(System.currentTimeMillis() < due, "it came early");
        assertEquals(Optional.of(due), got.getDeliveryTimestamp());
    }

    @Test
    void onlyCommittedTransactionsArriveAndAnUndecidedOneIsChecked() throws Exception {
        ownDaemon("transactionTimeOut=500", "transactionCheckInterval=200");
        String topic = typedTopic("TRANSACTION", 1);
        Producer producer = closedAfterTest(producerOf(topic).setTransactionChecker(
                message -> text(message).equals("checked") ? TransactionResolution.COMMIT : TransactionResolution.UNKNOWN).build());
        begin(producer, topic, "rolled back").rollback();
        begin(producer, topic, "committed").commit();
        begin(producer, topic, "never decided");
        begin(producer, topic, "checked");

        expect(simple(topic)::receive, "committed", "checked");
    }

    private static Transaction begin(Producer producer, String topic, String body) throws Exception {
        Transaction transaction = producer.beginTransaction();
        producer.send(draft(topic, body).build(), transaction);
        return transaction;
    }
}
