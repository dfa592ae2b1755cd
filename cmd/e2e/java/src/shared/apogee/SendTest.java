package apogee;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SendTest extends EndToEnd {
    private static final int MESSAGE_ILLEGAL = 13;

    @Test
    void syncAsyncAndOneWaySendsArrive() throws Exception {
        String topic = newTopic(4);
        DefaultMQProducer producer = producer();
        CompletableFuture<SendResult> answer = new CompletableFuture<>();

        stored(producer.send(message(topic, "sync")));
        producer.sendOneway(message(topic, "one-way"));
        producer.send(message(topic, "async"), new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                answer.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                answer.completeExceptionally(failure);
            }
        });

        stored(answer.get());
        consume(topic).expect("sync", "async", "one-way");
    }

    @Test
    void consumerSeesWhatTheProducerSet() throws Exception {
        String topic = newTopic(1);
        String awkward = "引号\" \\ <&> \n \uD83D\uDE80";
        Message sent = new Message(topic, "paid", "order-1", 42, "正文".getBytes(UTF_8), true);
        sent.putUserProperty("note", awkward);

        SendResult result = stored(producer().send(sent));

        MessageExt got = consume(topic).expect("正文").getFirst();
        assertEquals(List.of(topic, "paid", "order-1", 42, awkward),
                List.of(got.getTopic(), got.getTags(), got.getKeys(), got.getFlag(), got.getUserProperty("note")));
        assertEquals(result.getMsgId(), got.getMsgId());
        assertEquals(result.getOffsetMsgId(), ((MessageClientExt) got).getOffsetMsgId());
        assertEquals(UtilAll.crc32(got.getBody()), got.getBodyCRC());
        assertEquals("/" + brokerAddress(), got.getStoreHost().toString());
    }

    @Test
    void batchTakesConsecutiveOffsets() throws Exception {
        MessageQueue queue = newQueue();
        String topic = queue.getTopic();
        fill(queue, "first");

        SendResult result = stored(producer().send(List.of(message(topic, "A", "a"), message(topic, "B", "b"), message(topic, "C", "c"))));

        assertEquals(1, result.getQueueOffset());
        List<MessageExt> batch = consume(topic).expect("first", "a", "b", "c").stream()
                .sorted(Comparator.comparingLong(MessageExt::getQueueOffset)).skip(1).toList();
        assertEquals(List.of("a", "b", "c"), bodies(batch));
        assertEquals(List.of("A", "B", "C"), batch.stream().map(MessageExt::getTags).toList());
        assertEquals(List.of(result.getMsgId().split(",")), batch.stream().map(MessageExt::getMsgId).toList());
        assertEquals(List.of(result.getOffsetMsgId().split(",")), batch.stream().map(m -> ((MessageClientExt) m).getOffsetMsgId()).toList());
    }

    @ParameterizedTest
    @EnumSource(CompressionType.class)
    void compressedBodyComesBack(CompressionType codec) throws Exception {
        String topic = newTopic(1);
        String body = "squeeze me ".repeat(10_000);
        DefaultMQProducer producer = producer();
        ClientVersion.compressWith(producer, codec);

        stored(producer.send(message(topic, body)));

        MessageExt got = consume(topic).expect(body).getFirst();
        assertEquals(codec, MessageSysFlag.getCompressionType(got.getSysFlag()));
        assertTrue(got.getStoreSize() < body.length() / 10, "stored compressed");
    }

    @Test
    void firstSendCreatesTheTopic() throws Exception {
        String topic = name();

        stored(producer().send(message(topic, "first")));

        assertEquals(4, queues(topic).size());
        consume(topic).expect("first");
    }

    @Test
    void bodyOverTheLimitIsRefusedWithTheCause() throws Exception {
        ownDaemon("maxMessageSize=2048");
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();

        MQBrokerException refusal = assertThrows(MQBrokerException.class, () -> producer.send(message(topic, "x".repeat(2049))));

        assertEquals(MESSAGE_ILLEGAL, refusal.getResponseCode());
        assertTrue(refusal.getErrorMessage().contains("maxMessageSize"), refusal.getErrorMessage());
        assertEquals(0, stored(producer.send(message(topic, "x".repeat(2048)))).getQueueOffset());
    }
}
