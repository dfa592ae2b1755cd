package apogee;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;

/** What the shared tests must call differently in client 5. */
final class ClientVersion {
    private ClientVersion() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    static void compressWith(DefaultMQProducer producer, CompressionType codec) {
        producer.setCompressType(codec);
    }
}
