package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class DelayTest extends EndToEnd {
    @Test
    void levelHoldsAMessageBack() throws Exception {
        String topic = newTopic(1);
        Message delayed = message(topic, "paid", "later");
        delayed.setDelayTimeLevel(1);
        long start = System.currentTimeMillis();

        String id = stored(producer().send(delayed)).getMsgId();

        MessageExt got = consume(name(), consumer -> consumer.subscribe(topic, "paid")).expect("later").getFirst();
        assertTrue(got.getStoreTimestamp() >= start + 1000);
        assertEquals(id, got.getMsgId());
        assertEquals(1, got.getDelayTimeLevel());
    }
}
