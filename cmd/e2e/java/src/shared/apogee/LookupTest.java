package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

class LookupTest extends EndToEnd {
    private static final int NO_MESSAGE = 208;

    private static SendResult send(DefaultMQProducer producer, String topic, String keys, String body) throws Exception {
        Message message = message(topic, body);
        message.setKeys(keys);
        return stored(producer.send(message));
    }

    private static List<String> byKey(DefaultMQProducer producer, String topic, String key) throws Exception {
        return bodies(producer.queryMessage(topic, key, 64, 0, Long.MAX_VALUE).getMessageList()).stream().sorted().toList();
    }

    @Test
    void messagesAreFoundByIdKeyAndUniqueKey() throws Exception {
        String topic = newTopic(2);
        DefaultMQProducer producer = producer();
        send(producer, topic, "Aa", "1");
        SendResult second = send(producer, topic, "BB", "2");
        send(producer, topic, "订单 Aa", "3");
        consume(topic).expect("1", "2", "3");

        assertEquals("2", body(producer.viewMessage(topic, second.getOffsetMsgId())));
        assertEquals("2", body(client().getMQAdminImpl().queryMessageByUniqKey(topic, second.getMsgId())));
        assertEquals(List.of("1", "3"), byKey(producer, topic, "Aa"));
        assertEquals(List.of("2"), byKey(producer, topic, "BB"));
        assertEquals(List.of("3"), byKey(producer, topic, "订单"));
        assertEquals(NO_MESSAGE, assertThrows(MQClientException.class, () -> byKey(producer, topic, "absent")).getResponseCode());
    }

    @Test
    void offsetsAreFoundByTime() throws Exception {
        MessageQueue queue = newQueue();
        long start = System.currentTimeMillis();
        fill(queue, "a", "b");
        long between = System.currentTimeMillis() + 1;
        await("the clock").until(() -> System.currentTimeMillis() > between);
        fill(queue, "c");
        MQAdminImpl admin = client().getMQAdminImpl();

        assertEquals(0, admin.minOffset(queue));
        assertEquals(3, admin.maxOffset(queue));
        assertEquals(0, admin.searchOffset(queue, start - 1));
        assertEquals(2, admin.searchOffset(queue, between));
        long earliest = admin.earliestMsgStoreTime(queue);
        assertTrue(start <= earliest && earliest < between, "the first message's store time");
    }
}
