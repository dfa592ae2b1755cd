package apogee;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;

/** What the shared tests must call differently in client 4. */
final class ClientVersion {
    private ClientVersion() {}

    static void compressWith(DefaultMQProducer producer, CompressionType codec) {
        producer.getDefaultMQProducerImpl().setCompressType(codec);
    }
}
