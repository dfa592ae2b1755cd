package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class PullTest extends EndToEnd {
    private DefaultMQPullConsumer pullConsumer() throws MQClientException {
        DefaultMQPullConsumer consumer = connect(new DefaultMQPullConsumer(name()));
        afterTest(consumer::shutdown);
        consumer.start();
        return consumer;
    }

    private static List<String> poll(DefaultLitePullConsumer consumer, int count) {
        List<String> polled = new ArrayList<>();
        await(count + " messages").until(() -> {
            polled.addAll(bodies(consumer.poll(100)));
            return polled.size() >= count;
        });
        return polled;
    }

    private static void assertResult(PullStatus status, long next, PullResult result) {
        assertEquals(List.of(status, next), List.of(result.getPullStatus(), result.getNextBeginOffset()));
    }

    @Test
    void pullReportsEachStatus() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "a", "b", "c");
        DefaultMQPullConsumer consumer = pullConsumer();

        PullResult found = consumer.pull(queue, "*", 1, 32);

        assertEquals(List.of("b", "c"), bodies(found.getMsgFoundList()));
        assertEquals(List.of(0L, 3L), List.of(found.getMinOffset(), found.getMaxOffset()));
        assertResult(PullStatus.FOUND, 3, found);
        assertResult(PullStatus.NO_MATCHED_MSG, 3, consumer.pull(queue, "absent", 0, 32));
        assertResult(PullStatus.NO_NEW_MSG, 3, consumer.pull(queue, "*", 3, 32));
        assertResult(PullStatus.OFFSET_ILLEGAL, 3, consumer.pull(queue, "*", 9, 32));
    }

    @Test
    void blockingPullWakesForAMessage() throws Exception {
        MessageQueue queue = newQueue();
        DefaultMQPullConsumer consumer = pullConsumer();
        FutureTask<PullResult> pull = new FutureTask<>(() -> consumer.pullBlockIfNotFound(queue, "*", 0, 32));
        Thread.startVirtualThread(pull);
        assertThrows(TimeoutException.class, () -> pull.get(1, TimeUnit.SECONDS));

        fill(queue, "wake up");

        assertEquals(List.of("wake up"), bodies(pull.get(PATIENCE.toSeconds(), TimeUnit.SECONDS).getMsgFoundList()));
    }

    @Test
    void litePullGroupResumesWhereItCommitted() throws Exception {
        MessageQueue queue = newQueue();
        String group = name();
        Setup<DefaultLitePullConsumer> subscribed = consumer -> {
            consumer.setAutoCommit(false);
            consumer.subscribe(queue.getTopic(), "*");
        };
        fill(queue, "a", "b");
        DefaultLitePullConsumer first = litePull(group, subscribed);
        assertEquals(List.of("a", "b"), poll(first, 2));
        first.commitSync();
        first.shutdown();

        fill(queue, "c");

        assertEquals(List.of("c"), poll(litePull(group, subscribed), 1));
    }

    @Test
    void litePullSeeksInAnAssignedQueue() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "a", "b", "c");
        DefaultLitePullConsumer consumer = litePull(name(), unstarted -> unstarted.assign(List.of(queue)));
        assertEquals(List.of("a", "b", "c"), poll(consumer, 3));

        consumer.seek(queue, 1);

        assertEquals(List.of("b", "c"), poll(consumer, 2));
    }
}
