package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.ConsumeResultSuspend;
import org.apache.rocketmq.client.apis.consumer.LitePushConsumer;
import org.apache.rocketmq.client.apis.consumer.LiteSimpleConsumer;
import org.apache.rocketmq.client.apis.consumer.OffsetOption;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

class LiteTopicTest extends GrpcEndToEnd {
    private String liteGroup(String parent, String model) throws Exception {
        return newGroup(group -> {
            group.setConsumeMessageOrderly(true);
            group.setAttributes(Map.of("+lite.bind.topic", parent, "+lite.sub.model", model));
        });
    }

    private LiteSimpleConsumer liteSimple(String group, String parent) throws Exception {
        return closedAfterTest(SDK.newLiteSimpleConsumerBuilder().setClientConfiguration(configure().build())
                .setConsumerGroup(group).bindTopic(parent).setAwaitDuration(POLL).build());
    }

    /** Each body goes to the lite topic that its first letter names. */
    private static void send(Producer producer, String parent, String... bodies) throws Exception {
        for (String body : bodies) {
            producer.send(draft(parent, body).setLiteTopic(body.substring(0, 1)).build());
        }
    }

    @Test
    void aPushConsumerRetriesSuspendsAndGivesUpInOrder() throws Exception {
        String parent = typedTopic("LITE", 2), group = liteGroup(parent, "Shared");
        send(sender(parent), parent, "a-fails", "x-unwanted", "a-suspends", "a-last");
        List<MessageView> seen = new CopyOnWriteArrayList<>();
        LitePushConsumer consumer = closedAfterTest(SDK.newLitePushConsumerBuilder().setClientConfiguration(configure().build())
                .setConsumerGroup(group).bindTopic(parent).setMessageListener(message -> {
                    boolean first = !texts(seen).contains(text(message));
                    seen.add(message);
                    return switch (text(message)) {
                        case "a-fails" -> ConsumeResult.FAILURE;
                        case "a-suspends" -> first ? ConsumeResultSuspend.of(Duration.ofMillis(100)) : ConsumeResult.SUCCESS;
                        default -> ConsumeResult.SUCCESS;
                    };
                }).build());
        consumer.subscribeLite("a");

        assertEquals(List.of("a-fails", "a-fails", "a-fails", "a-suspends", "a-suspends", "a-last"), texts(awaitCount(seen, 6)));
        assertEquals(1, seen.get(4).getDeliveryAttempt());
        assertEquals("a", seen.get(5).getLiteTopic().orElseThrow());
        expect(simple("%DLQ%" + group)::receive, "a-fails");
    }

    @Test
    void theNewestSubscriberTakesAnExclusiveTopicOver() throws Exception {
        String parent = typedTopic("LITE", 1), group = liteGroup(parent, "Exclusive");
        Producer producer = sender(parent);
        LiteSimpleConsumer old = liteSimple(group, parent), newest = liteSimple(group, parent);
        old.subscribeLite("a");
        old.subscribeLite("b");
        send(producer, parent, "a1");
        old.ack(expect(old::receive, "a1").getFirst());

        newest.subscribeLite("a", OffsetOption.MIN_OFFSET);
        await("the notice").until(old::getLiteTopicSet, Set.of("b")::equals);
        send(producer, parent, "a2", "b1");
        expect(old::receive, "b1");
        expect(newest::receive, "a1", "a2");
    }
}
