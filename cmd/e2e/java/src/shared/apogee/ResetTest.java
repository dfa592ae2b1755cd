package apogee;

import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class ResetTest extends EndToEnd {
    private void resetToStart(String group, String topic) throws Exception {
        client().getMQClientAPIImpl().invokeBrokerToResetOffset(brokerAddress(), topic, group, 0, true, PATIENCE.toMillis());
    }

    /** Java 4.9 waits 10 s before it acts on a reset, and any version does when it broadcasts. */
    private static void awaitReplay(Inbox inbox) {
        await("the messages again").atMost(PATIENCE.multipliedBy(3)).until(() -> inbox.received().size() >= 4);
        inbox.expect("a", "b", "a", "b");
    }

    @Test
    void idleConsumerFollowsAReset() throws Exception {
        MessageQueue queue = newQueue();
        String group = name();
        fill(queue, "a", "b");
        Inbox inbox = consume(group, consumer -> consumer.subscribe(queue.getTopic(), "*"));
        inbox.expect("a", "b");

        resetToStart(group, queue.getTopic());
        awaitReplay(inbox);
    }

    @Test
    void everyBroadcastingMemberGetsEverythingAndFollowsAReset() throws Exception {
        MessageQueue queue = newQueue();
        String group = name();
        Setup<DefaultMQPushConsumer> broadcasting = consumer -> {
            ClientVersion.broadcast(consumer);
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(queue.getTopic(), "*");
        };
        List<Inbox> members = List.of(consume(group, broadcasting), consume(group, broadcasting));
        fill(queue, "a", "b");
        members.forEach(member -> member.expect("a", "b"));

        resetToStart(group, queue.getTopic());
        members.forEach(ResetTest::awaitReplay);
    }
}
