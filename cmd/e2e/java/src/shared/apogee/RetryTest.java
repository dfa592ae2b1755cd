package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class RetryTest extends EndToEnd {
    /** The first retry comes within PATIENCE, so before the client next polls its routes. */
    @Test
    void newGroupRetriesAtOnceAndThenGivesUp() throws Exception {
        ownDaemon("messageDelayLevel=100ms");
        MessageQueue queue = newQueue();
        String group = name();
        fill(queue, "poison");

        List<MessageExt> attempts = consume(group, consumer -> {
            consumer.setMaxReconsumeTimes(2);
            consumer.subscribe(queue.getTopic(), "*");
        }, _ -> false).expect("poison", "poison", "poison");

        assertEquals(List.of(0, 1, 2), attempts.stream().map(MessageExt::getReconsumeTimes).sorted().toList());
        MessageExt dead = deadLetter(group, "poison");
        assertEquals(attempts.getFirst().getMsgId(), dead.getMsgId());
        assertEquals(queue.getTopic(), dead.getProperty("RETRY_TOPIC"));
    }

    @Test
    void orderlyConsumerThatGivesUpLeavesADeadLetter() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "poison");
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(name());
        consumer.setMaxReconsumeTimes(1);
        consumer.setSuspendCurrentQueueTimeMillis(10);
        consumer.subscribe(queue.getTopic(), "*");
        consumer.registerMessageListener((MessageListenerOrderly) (_, _) -> ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);

        start(consumer);

        assertEquals(queue.getTopic(), deadLetter(consumer.getConsumerGroup(), "poison").getProperty("RETRY_TOPIC"));
    }

    private MessageExt deadLetter(String group, String body) throws Exception {
        await("the dead-letter topic").ignoreException(MQClientException.class).until(() -> queues("%DLQ%" + group).size() == 1);
        return consume("%DLQ%" + group).expect(body).getFirst();
    }
}
