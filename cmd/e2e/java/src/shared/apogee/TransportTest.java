package apogee;

import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.SerializeType;
import org.junit.jupiter.api.Test;

class TransportTest extends EndToEnd {
    /** Does for one client what rocketmq.serialize.type=ROCKETMQ does for a whole JVM. */
    private static final class BinaryHeaders implements RPCHook {
        @Override
        public void doBeforeRequest(String address, RemotingCommand request) {
            request.setSerializeTypeCurrentRPC(SerializeType.ROCKETMQ);
        }

        @Override
        public void doAfterResponse(String address, RemotingCommand request, RemotingCommand response) {}
    }

    @Test
    void clientsWithBinaryHeadersSendAndConsume() throws Exception {
        String topic = name();
        DefaultMQProducer producer = start(new DefaultMQProducer(name(), new BinaryHeaders()));
        stored(producer.send(message(topic, "标签", "single")));
        stored(producer.send(List.of(message(topic, "标签", "batched"), message(topic, "other", "filtered"))));

        Inbox inbox = new Inbox(new DefaultMQPushConsumer(name(), new BinaryHeaders(), new AllocateMessageQueueAveragely()), _ -> true);
        inbox.consumer().subscribe(topic, "标签");
        start(inbox.consumer());

        inbox.expect("single", "batched");
    }

    @Test
    void clientsOnTheVipChannelSendAndConsume() throws Exception {
        String topic = newTopic(2);
        DefaultMQProducer producer = new DefaultMQProducer(name());
        producer.setVipChannelEnabled(true);

        stored(start(producer).send(message(topic, "important")));

        consume(name(), consumer -> {
            consumer.setVipChannelEnabled(true);
            consumer.subscribe(topic, "*");
        }).expect("important");
    }
}
