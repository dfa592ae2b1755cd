package apogee;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.compression.CompressorFactory;
import org.apache.rocketmq.common.protocol.heartbeat.MessageModel;

/** What the shared tests must call differently in client 4. */
final class ClientVersion {
    private ClientVersion() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    /** Users choose the codec with a system property. The setter alone changes the flag and not the compressor. */
    static void compressWith(DefaultMQProducer producer, CompressionType codec) throws ReflectiveOperationException {
        var inner = producer.getDefaultMQProducerImpl();
        inner.setCompressType(codec);
        var compressor = inner.getClass().getDeclaredField("compressor");
        compressor.setAccessible(true);
        compressor.set(inner, CompressorFactory.getCompressor(codec));
    }
}
