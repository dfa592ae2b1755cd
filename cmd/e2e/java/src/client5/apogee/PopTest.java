package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.consumer.PopStatus;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.header.AckMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ChangeInvisibleTimeRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.QueryConsumerOffsetRequestHeader;
import org.junit.jupiter.api.Test;

class PopTest extends EndToEnd {
    private static final long TIMEOUT = PATIENCE.toMillis();

    private final String group = name();

    private MQClientAPIImpl api() throws Exception {
        return client().getMQClientAPIImpl();
    }

    private PopResult pop(String topic, Setup<PopMessageRequestHeader> setup) throws Exception {
        PopMessageRequestHeader header = new PopMessageRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(topic);
        header.setQueueId(-1);
        header.setMaxMsgNums(32);
        header.setInvisibleTime(600_000);
        setup.apply(header);
        Answer answer = new Answer();
        api().popMessageAsync("broker-a", brokerAddress(), header, TIMEOUT, answer);
        return answer.as(PopResult.class);
    }

    private static String handle(MessageExt message) {
        return message.getProperty(MessageConst.PROPERTY_POP_CK);
    }

    private AckStatus ack(MessageExt message, String handle) throws Exception {
        AckMessageRequestHeader header = new AckMessageRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(message.getTopic());
        header.setQueueId(message.getQueueId());
        header.setOffset(message.getQueueOffset());
        header.setExtraInfo(handle);
        Answer answer = new Answer();
        api().ackMessageAsync(brokerAddress(), TIMEOUT, answer, header);
        return answer.as(AckResult.class).getStatus();
    }

    private AckResult hide(MessageExt message, long millis, boolean suspend) throws Exception {
        ChangeInvisibleTimeRequestHeader header = new ChangeInvisibleTimeRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(message.getTopic());
        header.setQueueId(message.getQueueId());
        header.setOffset(message.getQueueOffset());
        header.setExtraInfo(handle(message));
        header.setInvisibleTime(millis);
        header.setSuspend(suspend);
        Answer answer = new Answer();
        api().changeInvisibleTimeAsync("broker-a", brokerAddress(), header, TIMEOUT, answer);
        return answer.as(AckResult.class);
    }

    private void awaitCommitted(MessageQueue queue, long offset) throws Exception {
        var header = new QueryConsumerOffsetRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(queue.getTopic());
        header.setQueueId(queue.getQueueId());
        await("offset " + offset).until(() -> api().queryConsumerOffset(brokerAddress(), header, TIMEOUT) == offset);
    }

    @Test
    void pushConsumerPopsRetriesAndGoesBackToPulling() throws Exception {
        MessageQueue queue = newQueue();
        api().setMessageRequestMode(brokerAddress(), queue.getTopic(), group, MessageRequestMode.POP, 0, TIMEOUT);
        Inbox inbox = consume(group, consumer -> {
            consumer.setClientRebalance(false);
            var backOff = consumer.getDefaultMQPushConsumerImpl().getClass().getDeclaredField("popDelayLevel");
            backOff.setAccessible(true);
            ((int[]) backOff.get(consumer.getDefaultMQPushConsumerImpl()))[0] = 1; // instead of 10 s
            consumer.subscribe(queue.getTopic(), "*");
        }, message -> !body(message).equals("fails once") || message.getReconsumeTimes() > 0);

        fill(queue, "fine", "fails once");
        assertTrue(inbox.expect("fine", "fails once", "fails once").stream().allMatch(message -> handle(message) != null));
        awaitCommitted(queue, 2);

        api().setMessageRequestMode(brokerAddress(), queue.getTopic(), group, MessageRequestMode.PULL, 0, TIMEOUT);
        await("the switch").until(() -> inbox.queues(queue.getTopic()).size() == 1);
        fill(queue, "pulled");
        inbox.expect("fine", "fails once", "fails once", "pulled");
    }

    @Test
    void batchAckSpansQueues() throws Exception {
        List<MessageQueue> queues = queues(newTopic(2));
        String topic = queues.get(0).getTopic();
        fill(queues.get(0), "a", "b", "c");
        fill(queues.get(1), "d", "e");
        List<MessageExt> got = pop(topic, _ -> {}).getMsgFoundList();
        assertEquals(5, got.size());

        Answer answer = new Answer();
        api().batchAckMessageAsync(brokerAddress(), TIMEOUT, answer, topic, group,
                got.stream().filter(message -> !body(message).equals("b")).map(PopTest::handle).toList());

        assertEquals(AckStatus.OK, answer.as(AckResult.class).getStatus());
        awaitCommitted(queues.get(0), 1);
        awaitCommitted(queues.get(1), 2);
        assertEquals(PopStatus.POLLING_NOT_FOUND, pop(topic, _ -> {}).getPopStatus());
    }

    @Test
    void orderedPopCountsAttemptsUnlessSuspended() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "a", "b");
        Setup<PopMessageRequestHeader> oneInOrder = header -> {
            header.setOrder(true);
            header.setMaxMsgNums(1);
        };
        MessageExt first = pop(queue.getTopic(), oneInOrder).getMsgFoundList().getFirst();
        assertEquals(PopStatus.POLLING_NOT_FOUND, pop(queue.getTopic(), oneInOrder).getPopStatus());

        assertEquals(AckStatus.OK, hide(first, 0, false).getStatus());
        hide(pop(queue.getTopic(), oneInOrder).getMsgFoundList().getFirst(), 0, true);
        MessageExt third = pop(queue.getTopic(), oneInOrder).getMsgFoundList().getFirst();

        assertEquals("a", body(third));
        assertEquals(1, third.getReconsumeTimes());
        assertEquals(AckStatus.OK, ack(third, hide(third, 60_000, false).getExtraInfo()));
        assertEquals(AckStatus.NO_EXIST, hide(third, 0, false).getStatus());
        assertEquals(List.of("b"), bodies(pop(queue.getTopic(), oneInOrder).getMsgFoundList()));
    }

    @Test
    void poppedMessageCanBeSentOnWithItsProperties() throws Exception {
        MessageQueue from = newQueue();
        MessageQueue to = newQueue();
        fill(from, "filler", "a");
        MessageExt forwarded = pop(from.getTopic(), _ -> {}).getMsgFoundList().get(1);
        forwarded.setTopic(to.getTopic());
        stored(producer().send(forwarded));

        MessageExt got = pop(to.getTopic(), header -> header.setPollTime(5000)).getMsgFoundList().getFirst();

        assertTrue(handle(got).endsWith(" 0 0"), handle(got));
    }

    @Test
    void highestPriorityComesFirst() throws Exception {
        TopicConfig config = new TopicConfig(name(), 4, 4, 6);
        config.setAttributes(Map.of("+message.type", "PRIORITY"));
        String topic = newTopic(config);
        DefaultMQProducer producer = producer();
        for (int level : new int[] {1, 0, 7, 2}) {
            Message message = message(topic, "level " + level);
            message.setPriority(level);
            assertEquals(Math.min(level, 3), stored(producer.send(message)).getMessageQueue().getQueueId());
        }

        assertEquals(List.of("level 7", "level 2", "level 1", "level 0"), bodies(pop(topic, _ -> {}).getMsgFoundList()));
    }
}
