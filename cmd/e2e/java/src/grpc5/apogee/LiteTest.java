package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.LitePushConsumer;
import org.apache.rocketmq.client.apis.consumer.LiteSimpleConsumer;
import org.apache.rocketmq.client.apis.consumer.OffsetOption;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LiteTest extends GrpcEndToEnd {
    private String parent;
    private Producer producer;

    @BeforeEach
    void createParent() throws Exception {
        parent = typedTopic("LITE", 2);
        producer = sender(parent);
    }

    @Test
    void aPushConsumerGetsOnlyItsOwnLiteTopicsEachInOrder() throws Exception {
        List<MessageView> received = new CopyOnWriteArrayList<>();
        LitePushConsumer consumer = closedAfterTest(SDK.newLitePushConsumerBuilder().setClientConfiguration(configure().build())
                .setConsumerGroup(liteGroup("Shared")).bindTopic(parent).setMessageListener(message -> {
                    received.add(message);
                    return ConsumeResult.SUCCESS;
                }).build());
        consumer.subscribeLite("a");
        consumer.subscribeLite("b");
        send("c1", "a1", "b1", "a2", "c2", "a3", "b2");

        List<MessageView> all = awaitCount(received, 5);
        assertEquals(List.of("a1", "a2", "a3"), textsOf(all, "a"));
        assertEquals(List.of("b1", "b2"), textsOf(all, "b"));
    }

    @Test
    void theNewestSubscriberTakesOverAnExclusiveLiteTopicWhereTheLastStopped() throws Exception {
        String group = liteGroup("Exclusive");
        send("a1");
        LiteSimpleConsumer first = liteSimple(group);
        first.subscribeLite("a", OffsetOption.MIN_OFFSET);
        first.ack(expect(first::receive, "a1").get(0));

        LiteSimpleConsumer second = liteSimple(group);
        second.subscribeLite("a");
        await("the first consumer to be told").until(first::getLiteTopicSet, Set::isEmpty);
        send("a2");
        expect(second::receive, "a2");
    }

    /** Sends each body to the lite topic that its first letter names. */
    private void send(String... bodies) throws Exception {
        for (String body : bodies) {
            producer.send(draft(parent, body).setLiteTopic(body.substring(0, 1)).build());
        }
    }

    private static List<String> textsOf(List<MessageView> messages, String liteTopic) {
        return texts(messages.stream().filter(message -> message.getLiteTopic().orElseThrow().equals(liteTopic)).toList());
    }

    private String liteGroup(String model) throws Exception {
        return newGroup(config -> config.setAttributes(Map.of("+lite.bind.topic", parent, "+lite.sub.model", model)));
    }

    private LiteSimpleConsumer liteSimple(String group) throws Exception {
        return closedAfterTest(SDK.newLiteSimpleConsumerBuilder().setClientConfiguration(configure().build())
                .setConsumerGroup(group).bindTopic(parent).setAwaitDuration(POLL).build());
    }
}
