package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQPushConsumerLifecycleListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

class StarterPopTest extends SpringEndToEnd {
    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", instanceName = "popper")
    static class Listener implements RocketMQListener<MessageExt>, RocketMQPushConsumerLifecycleListener {
        private final List<MessageExt> received = new CopyOnWriteArrayList<>();

        @Override
        public void prepareStart(DefaultMQPushConsumer consumer) {
            consumer.setClientRebalance(false);
        }

        @Override
        public void onMessage(MessageExt message) {
            received.add(message);
        }
    }

    @Test
    void listenerPopsWhenThatIsTheBrokersDefault() throws Exception {
        ownDaemon("defaultMessageRequestMode=POP");
        String topic = newTopic(2);
        ConfigurableApplicationContext context = application(List.of(Listener.class), "test.topic=" + topic, "test.group=" + name());

        stored(context.getBean(RocketMQTemplate.class).syncSend(topic, "popped"));

        List<MessageExt> received = context.getBean(Listener.class).received;
        await("the listener").until(() -> !received.isEmpty());
        assertEquals(List.of("popped"), bodies(received));
        assertNotNull(received.getFirst().getProperty(MessageConst.PROPERTY_POP_CK));
    }
}
