package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

class StarterTest extends SpringEndToEnd {
    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", selectorExpression = "paid")
    static class Listener implements RocketMQListener<String> {
        private final List<String> received = new CopyOnWriteArrayList<>();

        @Override
        public void onMessage(String message) {
            received.add(message);
        }
    }

    @Test
    void listenerGetsWhatTheTemplateSends() throws Exception {
        String topic = newTopic(1);
        ConfigurableApplicationContext context = application(List.of(Listener.class), "test.topic=" + topic, "test.group=" + name());
        RocketMQTemplate template = context.getBean(RocketMQTemplate.class);

        stored(template.syncSend(topic + ":unpaid", "filtered"));
        stored(template.syncSend(topic + ":paid", "订单 1"));

        List<String> received = context.getBean(Listener.class).received;
        await("the listener").until(() -> !received.isEmpty());
        assertEquals(List.of("订单 1"), received);
    }
}
