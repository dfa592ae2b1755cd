package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.RequestFutureHolder;
import org.apache.rocketmq.client.producer.RequestResponseFuture;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** The starter's transactions, replies, ordered listeners and traces. */
class StarterCallbackTest extends SpringEndToEnd {
    @RocketMQTransactionListener
    static class Ledger implements RocketMQLocalTransactionListener {
        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object outcome) {
            return (RocketMQLocalTransactionState) outcome;
        }

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return RocketMQLocalTransactionState.COMMIT;
        }
    }

    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", instanceName = "replier")
    static class Replier implements RocketMQReplyListener<String, String> {
        @Override
        public String onMessage(String request) {
            return "re: " + request;
        }
    }

    @RocketMQMessageListener(topic = "${test.topic}", consumerGroup = "${test.group}", instanceName = "orderly", consumeMode = ConsumeMode.ORDERLY)
    static class OrderlyListener implements RocketMQListener<String> {
        private final List<String> received = new CopyOnWriteArrayList<>();

        @Override
        public void onMessage(String message) {
            received.add(message);
        }
    }

    @Test
    void transactionListenerDecides() throws Exception {
        ownDaemon("transactionTimeOut=2000");
        String topic = newTopic(1);
        RocketMQTemplate template = application(List.of(Ledger.class)).getBean(RocketMQTemplate.class);

        for (String outcome : List.of("ROLLBACK", "COMMIT", "UNKNOWN")) {
            stored(template.sendMessageInTransaction(topic, MessageBuilder.withPayload(outcome).build(), RocketMQLocalTransactionState.valueOf(outcome)));
        }

        consume(topic).expect("COMMIT", "UNKNOWN");
    }

    @Test
    void replyListenerAnswersARequest() throws Exception {
        String topic = newTopic(1);
        RocketMQTemplate template = application(List.of(Replier.class), "test.topic=" + topic, "test.group=" + name()).getBean(RocketMQTemplate.class);

        // The starter's client, 5.3.2, stops waiting once its request is stored, so this waits in place of sendAndReceive.
        RequestResponseFuture reply = new RequestResponseFuture(name(), PATIENCE.toMillis(), null);
        RequestFutureHolder.getInstance().getRequestFutureTable().put(reply.getCorrelationId(), reply);
        var request = message(topic, "ping");
        MessageAccessor.putProperty(request, "CORRELATION_ID", reply.getCorrelationId());
        MessageAccessor.putProperty(request, "REPLY_TO_CLIENT", template.getProducer().buildMQClientId());
        MessageAccessor.putProperty(request, "TTL", String.valueOf(PATIENCE.toMillis()));

        stored(template.getProducer().send(request));

        assertEquals("re: ping", body(reply.waitResponseMessage(PATIENCE.toMillis())));
    }

    @Test
    void orderlyListenerGetsOneKeyInOrder() throws Exception {
        String topic = newTopic(4);
        ConfigurableApplicationContext context = application(List.of(OrderlyListener.class), "test.topic=" + topic, "test.group=" + name());
        List<String> sent = IntStream.range(0, 30).mapToObj(String::valueOf).toList();

        sent.forEach(body -> stored(context.getBean(RocketMQTemplate.class).syncSendOrderly(topic, body, "order-1")));

        List<String> received = context.getBean(OrderlyListener.class).received;
        await("the listener").until(() -> received.size() >= sent.size());
        assertEquals(sent, received);
    }

    @Test
    void templateLeavesATrace() throws Exception {
        String topic = newTopic(1);
        RocketMQTemplate template = application(List.of(), "rocketmq.producer.enable-msg-trace=true").getBean(RocketMQTemplate.class);

        String id = stored(template.syncSend(topic, "traced")).getMsgId();

        var traces = await("the trace").ignoreExceptions().until(
                () -> template.getProducer().queryMessage("RMQ_SYS_TRACE_TOPIC", id, 64, 0, Long.MAX_VALUE).getMessageList(), found -> !found.isEmpty());
        assertTrue(body(traces.getFirst()).contains(topic));
    }
}
