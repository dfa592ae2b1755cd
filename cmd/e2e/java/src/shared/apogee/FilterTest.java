package apogee;

import static org.junit.jupiter.api.Assertions.assertThrows;

import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

class FilterTest extends EndToEnd {
    @Test
    void sqlChoosesByPropertiesAndTag() throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        for (int n = 0; n < 8; n++) {
            Message message = message(topic, n % 2 == 0 ? "even" : "odd", "m" + n);
            message.putUserProperty("n", Integer.toString(n));
            stored(producer.send(message));
        }

        MessageSelector selector = MessageSelector.bySql("TAGS in ('even') and n between 1 and 5 or n = 7");
        consume(name(), consumer -> {
            // Only a heartbeat carries SQL, and the client drops the one after a rebalance if it is still sending another.
            consumer.setHeartbeatBrokerInterval(1000);
            consumer.subscribe(topic, selector);
        }).expect("m2", "m4", "m7");
    }

    @Test
    void badSqlStopsTheConsumerFromStarting() throws Exception {
        String topic = newTopic(1);
        assertThrows(MQClientException.class, () -> consume(name(), consumer -> consumer.subscribe(topic, MessageSelector.bySql("n >"))));
    }
}
