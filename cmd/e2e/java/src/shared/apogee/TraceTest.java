package apogee;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.trace.TraceDataEncoder;
import org.apache.rocketmq.client.trace.TraceType;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

class TraceTest extends EndToEnd {
    @Test
    void tracesAreFoundByIdAndByKey() throws Exception {
        String topic = newTopic(1);
        Message message = message(topic, "traced");
        message.setKeys(name());
        DefaultMQProducer producer = start(new DefaultMQProducer(name(), true, null));
        Inbox inbox = new Inbox(new DefaultMQPushConsumer(name(), true, null), _ -> true);
        inbox.consumer().subscribe(topic, "*");
        start(inbox.consumer());

        String id = stored(producer.send(message)).getMsgId();
        inbox.expect("traced");

        for (String key : List.of(id, message.getKeys())) {
            await("the traces of " + key).ignoreExceptions().until(
                    () -> producer.queryMessage("RMQ_SYS_TRACE_TOPIC", key, 64, 0, Long.MAX_VALUE).getMessageList().stream()
                            .flatMap(trace -> TraceDataEncoder.decoderFromTraceDataString(body(trace)).stream())
                            .map(trace -> trace.getTraceType()).collect(Collectors.toSet()),
                    Set.of(TraceType.Pub, TraceType.SubBefore, TraceType.SubAfter)::equals);
        }
    }
}
