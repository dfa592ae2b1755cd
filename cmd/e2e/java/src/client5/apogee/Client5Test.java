package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.BoundaryType;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

/** Sending and consuming with options that client 4 lacks. */
class Client5Test extends EndToEnd {
    @Test
    void automaticBatchingTellsEachSenderItsOffset() throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = new DefaultMQProducer(name());
        producer.setAutoBatch(true);
        start(producer);
        List<FutureTask<SendResult>> sends = Stream.of("a", "b", "c").map(body -> new FutureTask<>(() -> producer.send(message(topic, body)))).toList();

        sends.forEach(Thread::startVirtualThread);

        for (MessageExt got : consume(topic).expect("a", "b", "c")) {
            assertEquals(got.getQueueOffset(), stored(sends.get("abc".indexOf(body(got))).get()).getQueueOffset());
        }
    }

    @Test
    void consumerWithShortHeartbeatsKeepsItsSubscription() throws Exception {
        MessageQueue queue = newQueue();
        Inbox inbox = consume(name(), consumer -> {
            consumer.setUseHeartbeatV2(true);
            consumer.subscribe(queue.getTopic(), "*");
        });
        fill(queue, "before");
        inbox.expect("before");

        for (int i = 0; i < 3; i++) {
            inbox.consumer().getDefaultMQPushConsumerImpl().getmQClientFactory().sendHeartbeatToAllBrokerWithLock();
        }

        fill(queue, "wakes the held pull");
        inbox.expect("before", "wakes the held pull");
        fill(queue, "needs a new pull");
        inbox.expect("before", "wakes the held pull", "needs a new pull");
    }

    @Test
    void searchByTimeTakesEitherBoundary() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "a", "b");
        long later = System.currentTimeMillis() + 1;

        assertEquals(2, client().getMQAdminImpl().searchOffset(queue, later, BoundaryType.LOWER));
        assertEquals(1, client().getMQAdminImpl().searchOffset(queue, later, BoundaryType.UPPER));
    }
}
