package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

class StarterDelayTest extends SpringEndToEnd {
    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", delayLevelWhenNextConsume = 1)
    static class FailsOnce implements RocketMQListener<MessageExt> {
        private final List<MessageExt> received = new CopyOnWriteArrayList<>();

        @Override
        public void onMessage(MessageExt message) {
            received.add(message);
            if (message.getReconsumeTimes() == 0) {
                throw new IllegalStateException("the first attempt fails");
            }
        }
    }

    @Test
    void timerReachesTheListenerAndComesBackAfterAFailure() throws Exception {
        String topic = newTopic(1);
        ConfigurableApplicationContext context = application(List.of(FailsOnce.class), "test.topic=" + topic, "test.group=" + name());
        long due = System.currentTimeMillis() + 500;

        stored(context.getBean(RocketMQTemplate.class).syncSendDeliverTimeMills(topic, "reminder", due));

        List<MessageExt> received = context.getBean(FailsOnce.class).received;
        await("both attempts").until(() -> received.size() >= 2);
        assertEquals(List.of("reminder", "reminder"), bodies(received));
        assertTrue(received.get(0).getStoreTimestamp() >= due);
        assertTrue(received.get(1).getStoreTimestamp() >= due + 1000);
    }
}
