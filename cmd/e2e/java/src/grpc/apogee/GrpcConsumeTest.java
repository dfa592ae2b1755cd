package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

class GrpcConsumeTest extends GrpcEndToEnd {
    @Test
    void aMessageComesBackAfterItsChangedInvisibleTimeUntilItIsAcknowledged() throws Exception {
        String topic = newTopic(1);
        sender(topic).send(draft(topic, "twice").build());
        SimpleConsumer consumer = simple(topic);

        consumer.changeInvisibleDuration(expect(consumer::receive, "twice").getFirst(), Duration.ofMillis(200));
        MessageView again = expect(consumer::receive, "twice").getFirst();
        assertEquals(2, again.getDeliveryAttempt());
        assertEquals(topic, again.getTopic());
        consumer.ack(again);
        awaitAcknowledged(consumer.getConsumerGroup(), topic);
    }

    @Test
    void theBrokerFiltersByTagAndBySql() throws Exception {
        String topic = newTopic(1);
        Producer producer = sender(topic);
        // Aa and BB have the same hash, and the SDK does not check tags again.
        for (String tag : List.of("BB", "Aa", "c", "d")) {
            producer.send(draft(topic, tag).setTag(tag).addProperty("length", "" + tag.length()).build());
        }

        expect(simple(name(), topic, new FilterExpression("Aa || d"))::receive, "Aa", "d");
        expect(simple(name(), topic, new FilterExpression("length < 2", FilterExpressionType.SQL92))::receive, "c", "d");
    }

    @Test
    void aPushConsumerRetriesByItsGroupsPolicyAndThenGivesUp() throws Exception {
        String topic = newTopic(1);
        String group = newGroup(_ -> {});
        List<MessageView> received = push(group, topic, message -> text(message).equals("good"));
        Producer producer = sender(topic);
        producer.send(draft(topic, "good").build());
        producer.send(draft(topic, "bad").build());

        expectDeadLetter(group, "bad");
        assertEquals(List.of("bad 1", "bad 2", "bad 3", "good 1"), sorted(received.stream().map(m -> text(m) + " " + m.getDeliveryAttempt()).toList()));
        awaitAcknowledged(group, topic);
    }

    @Test
    void aFifoGroupKeepsEachMessageGroupInOrderThroughAFailure() throws Exception {
        String topic = typedTopic("FIFO", 4);
        AtomicBoolean failed = new AtomicBoolean();
        List<MessageView> received = push(newGroup(config -> config.setConsumeMessageOrderly(true)), topic,
                message -> !text(message).equals("a3") || failed.getAndSet(true));
        Producer producer = sender(topic);
        for (int i = 0; i < 8; i++) {
            for (String key : List.of("a", "b", "c")) {
                producer.send(draft(topic, key + i).setMessageGroup(key).build());
            }
        }

        List<MessageView> all = awaitCount(received, 25);
        for (String key : List.of("a", "b", "c")) {
            IntStream order = key.equals("a") ? IntStream.of(0, 1, 2, 3, 3, 4, 5, 6, 7) : IntStream.range(0, 8);
            assertEquals(order.mapToObj(i -> key + i).toList(), texts(all.stream().filter(m -> m.getMessageGroup().orElseThrow().equals(key)).toList()));
        }
    }

    @Test
    void aFifoConsumerMovesPastAMessageThatItGaveUpOn() throws Exception {
        String topic = typedTopic("FIFO", 1);
        String group = newGroup(config -> config.setConsumeMessageOrderly(true));
        List<MessageView> received = push(group, topic, message -> text(message).equals("next"));
        Producer producer = sender(topic);
        producer.send(draft(topic, "bad").setMessageGroup("a").build());
        producer.send(draft(topic, "next").setMessageGroup("a").build());

        assertEquals(List.of("bad", "bad", "bad", "next"), texts(awaitCount(received, 4)));
        expectDeadLetter(group, "bad");
    }

    @Test
    void clientsCarryOnAfterAKillAndAnAckStillCounts() throws Exception {
        Daemon daemon = ownDaemon();
        String topic = newTopic(1);
        Producer producer = sender(topic);
        SimpleConsumer consumer = simple(topic);
        producer.send(draft(topic, "acknowledged").build());
        consumer.ack(expect(consumer::receive, "acknowledged").getFirst());
        producer.send(draft(topic, "in hand").build());
        MessageView inHand = expect(consumer::receive, "in hand").getFirst();
        producer.send(draft(topic, "waiting").build());

        daemon.restart();
        await("the consumer to connect again").ignoreExceptions().untilAsserted(() -> consumer.ack(inHand));
        consumer.ack(expect(consumer::receive, "waiting").getFirst());
        await("the producer to connect again").ignoreExceptions().untilAsserted(() -> producer.send(draft(topic, "new").build()));
        consumer.ack(expect(consumer::receive, "new").getFirst());
        awaitAcknowledged(consumer.getConsumerGroup(), topic);
    }

    private void expectDeadLetter(String group, String body) throws Exception {
        String topic = "%DLQ%" + group;
        client();
        await("the dead letter topic").ignoreExceptions().until(() -> !queues(topic).isEmpty());
        expect(simple(topic)::receive, body);
    }
}
