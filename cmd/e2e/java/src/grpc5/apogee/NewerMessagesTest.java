package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.junit.jupiter.api.Test;

/** What the 5.0 SDK cannot send. */
class NewerMessagesTest extends GrpcEndToEnd {
    @Test
    void aRecalledMessageNeverComes() throws Exception {
        String topic = typedTopic("DELAY", 1);
        Producer producer = sender(topic);
        long due = System.currentTimeMillis() + 7000;
        SendReceipt sent = producer.send(draft(topic, "recalled").setDeliveryTimestamp(due).build());
        assertEquals(sent.getMessageId(), producer.recallMessage(topic, sent.getRecallHandle()).getMessageId());
        producer.send(draft(topic, "kept").setDeliveryTimestamp(due + 1).build());

        expect(simple(topic)::receive, "kept");
    }

    @Test
    void higherPrioritiesComeFirst() throws Exception {
        String topic = typedTopic("PRIORITY", 4);
        Producer producer = sender(topic);
        for (int priority : List.of(1, 3, 0, 2)) {
            producer.send(draft(topic, "p" + priority).setPriority(priority).build());
        }

        SimpleConsumer consumer = simple(topic);
        List<MessageView> received = new ArrayList<>();
        await("4 messages").until(() -> received.addAll(consumer.receive(1, INVISIBLE)) && received.size() == 4);
        assertEquals(List.of("p3", "p2", "p1", "p0"), texts(received));
        assertEquals(3, received.getFirst().getPriority().orElseThrow());
    }
}
