package apogee;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;

/** What the shared tests must call differently in client 5. */
final class ClientVersion {
    private ClientVersion() {}

    static void compressWith(DefaultMQProducer producer, CompressionType codec) {
        producer.setCompressType(codec);
    }
}
