package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import org.apache.rocketmq.client.consumer.store.ReadOffsetType;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RestartTest extends EndToEnd {
    @ParameterizedTest(name = "clean stop: {0}")
    @ValueSource(booleans = {true, false})
    void groupResumesAtItsOffset(boolean cleanStop) throws Exception {
        Daemon daemon = ownDaemon();
        MessageQueue queue = newQueue();
        String group = name();
        fill(queue, "a", "b");
        Inbox before = consume(group, consumer -> consumer.subscribe(queue.getTopic(), "*"));
        before.expect("a", "b");
        await("the consumer's own offset").until(() -> before.consumer().getOffsetStore().readOffset(queue, ReadOffsetType.READ_FROM_MEMORY) == 2);
        // Only a two-way commit is acknowledged, and so promised to outlive a kill.
        before.consumer().getOffsetStore().updateConsumeOffsetToBroker(queue, 2, false);
        before.consumer().shutdown();
        fill(queue, "c");

        if (cleanStop) {
            daemon.stop();
        }
        daemon.restart();

        assertEquals(3, stored(producer().send(message(queue.getTopic(), "d"))).getQueueOffset());
        consume(group, consumer -> consumer.subscribe(queue.getTopic(), "*")).expect("c", "d");
    }

    @Test
    void runningClientsCarryOnAfterAKill() throws Exception {
        Daemon daemon = ownDaemon();
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        producer.setRetryTimesWhenSendFailed(2);
        stored(producer.send(message(topic, "before")));
        Inbox inbox = consume(topic);
        inbox.expect("before");

        daemon.restart();

        stored(producer.send(message(topic, "after")));
        // A client may wait out the 30 s timeout of the pull that the kill cut off.
        await("the message sent after the restart").atMost(Duration.ofSeconds(60)).until(() -> bodies(inbox.received()).contains("after"));
    }
}
