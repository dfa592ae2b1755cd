package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.spring.annotation.MessageModel;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQPushConsumerLifecycleListener;
import org.junit.jupiter.api.Test;

/** The starter's listeners with SQL92, broadcasting, an offset reset and dead letters. */
class StarterListenerTest extends SpringEndToEnd {
    abstract static class Recorder implements RocketMQListener<String>, RocketMQPushConsumerLifecycleListener {
        final List<String> received = new CopyOnWriteArrayList<>();

        @Override
        public void prepareStart(DefaultMQPushConsumer consumer) {
            consumer.setInstanceName(UUID.randomUUID().toString()); // the starter resolves no placeholder in that
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        }

        @Override
        public void onMessage(String message) {
            received.add(message);
            if (message.equals("poison")) {
                throw new IllegalStateException("every attempt fails");
            }
        }

        void expect(String... bodies) {
            await("the listener").atMost(PATIENCE.multipliedBy(3)).until(() -> received.size() >= bodies.length);
            assertEquals(List.of(bodies), received);
        }
    }

    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", maxReconsumeTimes = 1)
    static class Plain extends Recorder {}

    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}",
            selectorType = SelectorType.SQL92, selectorExpression = "amount > 10")
    static class Selective extends Recorder {}

    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}",
            messageModel = MessageModel.BROADCASTING)
    static class Broadcast extends Recorder {}

    private Recorder listen(Class<? extends Recorder> listener, String topic, String group) {
        return application(List.of(listener), "test.topic=" + topic, "test.group=" + group).getBean(listener);
    }

    @Test
    void sqlSelectorPassesOnlyItsMatches() throws Exception {
        String topic = newTopic(1);
        var producer = producer();
        for (String amount : List.of("5", "50")) {
            var message = message(topic, amount);
            message.putUserProperty("amount", amount);
            stored(producer.send(message));
        }

        listen(Selective.class, topic, name()).expect("50");
    }

    @Test
    void everyBroadcastingListenerGetsTheMessage() throws Exception {
        String topic = newTopic(1);
        String group = name();
        List<Recorder> members = List.of(listen(Broadcast.class, topic, group), listen(Broadcast.class, topic, group));

        stored(producer().send(message(topic, "news")));

        members.forEach(member -> member.expect("news"));
    }

    @Test
    void idleListenerFollowsAReset() throws Exception {
        String topic = newTopic(1);
        String group = name();
        stored(producer().send(message(topic, "again")));
        Recorder listener = listen(Plain.class, topic, group);
        listener.expect("again");

        client().getMQClientAPIImpl().invokeBrokerToResetOffset(brokerAddress(), topic, group, 0, true, PATIENCE.toMillis());

        listener.expect("again", "again");
    }

    @Test
    void listenerThatGivesUpLeavesADeadLetter() throws Exception {
        ownDaemon("messageDelayLevel=100ms");
        String topic = newTopic(1);
        String group = name();
        stored(producer().send(message(topic, "poison")));

        listen(Plain.class, topic, group).expect("poison", "poison");

        await("the dead-letter topic").ignoreException(MQClientException.class).until(() -> queues("%DLQ%" + group).size() == 1);
        consume("%DLQ%" + group).expect("poison");
    }
}
