package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Optional;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CrossProtocolTest extends GrpcEndToEnd {
    /** Long enough for the Remoting client to compress it. */
    private static final String LARGE = "订单 ".repeat(5000);

    @ParameterizedTest
    @EnumSource(CompressionType.class)
    void theSdkReadsWhatRemotingSent(CompressionType compression) throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        producer.setCompressType(compression);
        var consumer = simple(topic);
        for (String body : List.of("small", LARGE)) {
            Message message = message(topic, "已付", body);
            message.setKeys(List.of("k1", "k2"));
            message.putUserProperty("region", "东");
            SendResult sent = stored(producer.send(message));

            MessageView got = expect(consumer::receive, body).getFirst();
            assertEquals(sent.getMsgId(), got.getMessageId().toString());
            assertEquals(Optional.of("已付"), got.getTag());
            assertEquals(List.of("k1", "k2"), sorted(got.getKeys()));
            assertEquals("东", got.getProperties().get("region"));
        }
    }

    @Test
    void remotingReadsAndLooksUpWhatTheSdkSent() throws Exception {
        String topic = newTopic(1);
        SendReceipt sent = sender(topic).send(draft(topic, LARGE).setTag("已付").setKeys("k1", "k2").addProperty("region", "东").build());

        MessageExt got = consume(name(), consumer -> consumer.subscribe(topic, "已付")).expect(LARGE).getFirst();
        assertEquals(sent.getMessageId().toString(), got.getMsgId());
        assertEquals("k1 k2", got.getKeys());
        assertEquals("东", got.getUserProperty("region"));
        assertEquals(LARGE, body(client().getMQAdminImpl().queryMessageByUniqKey(topic, got.getMsgId())));
        assertEquals(List.of(LARGE), bodies(producer().queryMessage(topic, "k2", 8, 0, Long.MAX_VALUE).getMessageList()));
    }
}
