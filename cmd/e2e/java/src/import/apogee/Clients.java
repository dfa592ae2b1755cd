package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.header.AckMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;

/** The clients of whichever broker a name server knows. */
final class Clients extends EndToEnd implements AutoCloseable {
    static final long TIMEOUT = PATIENCE.toMillis();

    private final String namesrv;
    private DefaultMQPullConsumer reader;

    Clients(String namesrv) {
        this.namesrv = namesrv;
    }

    @Override
    <T extends ClientConfig> T connect(T client) {
        client.setNamesrvAddr(namesrv);
        client.setInstanceName(name());
        client.setMqClientApiTimeout((int) TIMEOUT);
        return client;
    }

    @Override
    public void close() {
        cleanUp();
    }

    MQClientAPIImpl api() throws Exception {
        return client().getMQClientAPIImpl();
    }

    /** All of a topic's queue 0. */
    List<MessageExt> read(String topic) throws Exception {
        if (reader == null) {
            reader = connect(new DefaultMQPullConsumer("reader"));
            afterTest(reader::shutdown);
            reader.start();
        }
        List<MessageExt> all = new ArrayList<>();
        for (long offset = 0; ; ) {
            var result = reader.pull(new MessageQueue(topic, "broker-a", 0), "*", offset, 32);
            if (result.getPullStatus() != PullStatus.FOUND) {
                return all;
            }
            all.addAll(result.getMsgFoundList());
            offset = result.getNextBeginOffset();
        }
    }

    /** A producer whose local transactions end as the argument of their send says. */
    TransactionMQProducer transactions(Function<MessageExt, LocalTransactionState> check) throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer("payers");
        producer.setTransactionListener(new Outcomes(check));
        return start(producer);
    }

    List<MessageExt> pop(String group, String topic, int count, long invisibleMillis) throws Exception {
        PopMessageRequestHeader header = new PopMessageRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(topic);
        header.setQueueId(-1);
        header.setMaxMsgNums(count);
        header.setInvisibleTime(invisibleMillis);
        header.setBornTime(System.currentTimeMillis());
        Answer answer = new Answer();
        api().popMessageAsync("broker-a", brokerAddress(), header, TIMEOUT, answer);
        List<MessageExt> found = answer.as(PopResult.class).getMsgFoundList();
        return found == null ? List.of() : found;
    }

    void ack(String group, MessageExt message) throws Exception {
        AckMessageRequestHeader header = new AckMessageRequestHeader();
        header.setConsumerGroup(group);
        header.setTopic(message.getTopic());
        header.setQueueId(message.getQueueId());
        header.setOffset(message.getQueueOffset());
        header.setExtraInfo(message.getProperty(MessageConst.PROPERTY_POP_CK));
        Answer answer = new Answer();
        api().ackMessageAsync(brokerAddress(), TIMEOUT, answer, header);
        assertEquals(AckStatus.OK, answer.as(AckResult.class).getStatus());
    }
}
