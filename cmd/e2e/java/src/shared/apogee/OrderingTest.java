package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.impl.consumer.RebalanceImpl;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class OrderingTest extends EndToEnd {
    private final Map<Integer, List<String>> byQueue = new ConcurrentHashMap<>();

    private DefaultMQPushConsumer orderly(String group, String topic) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerOrderly) (batch, context) -> {
            byQueue.computeIfAbsent(context.getMessageQueue().getQueueId(), _ -> new CopyOnWriteArrayList<>()).addAll(bodies(batch));
            return ConsumeOrderlyStatus.SUCCESS;
        });
        return start(consumer);
    }

    private static RebalanceImpl rebalance(DefaultMQPushConsumer consumer) {
        return consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl();
    }

    private static long owned(DefaultMQPushConsumer consumer, String topic) {
        return rebalance(consumer).getProcessQueueTable().keySet().stream().filter(queue -> queue.getTopic().equals(topic)).count();
    }

    private static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(String::valueOf).toList();
    }

    private void fillAndExpect(List<MessageQueue> queues, int from, int to) throws Exception {
        for (MessageQueue queue : queues) {
            fill(queue, numbers(from, to).toArray(String[]::new));
        }
        // A client may count a queue that it has just taken as locked only from its next renewal.
        await("message " + to).atMost(PATIENCE.plusSeconds(20))
                .until(() -> queues.stream().allMatch(queue -> byQueue.getOrDefault(queue.getQueueId(), List.of()).contains("" + (to - 1))));
        // A hand-over may repeat the last messages, whose offset the old owner sends one-way.
        for (List<String> received : byQueue.values()) {
            assertEquals(numbers(0, to), received.stream().distinct().toList());
        }
    }

    @Test
    void queuesAreHandedOverAtOnceAndStayInOrder() throws Exception {
        String topic = newTopic(2);
        String group = name();
        List<MessageQueue> queues = queues(topic);
        DefaultMQPushConsumer first = orderly(group, topic);
        await("the first member's queues").until(() -> owned(first, topic) == 2);

        DefaultMQPushConsumer second = orderly(group, topic);
        await("a queue for each").until(() -> owned(first, topic) == 1 && owned(second, topic) == 1);
        fillAndExpect(queues, 0, 10);

        first.shutdown();
        await("the second member's queues").until(() -> owned(second, topic) == 2);
        fillAndExpect(queues, 10, 20);
    }

    @Test
    void ownerKeepsItsQueueAcrossAKill() throws Exception {
        Daemon daemon = ownDaemon();
        MessageQueue queue = newQueue();
        String group = name();
        DefaultMQPushConsumer owner = orderly(group, queue.getTopic());
        await("the owner's queue").until(() -> owned(owner, queue.getTopic()) == 1);
        owner.suspend(); // or a rebalance could make it give the queue up itself

        daemon.restart();

        // The newcomer is the only member that the broker knows, so it would take the queue.
        DefaultMQPushConsumer newcomer = orderly(group, queue.getTopic());
        await("the owner's renewal").until(() -> !rebalance(newcomer).lock(queue) && rebalance(owner).lock(queue));
        assertEquals(false, rebalance(newcomer).lock(queue));
    }
}
