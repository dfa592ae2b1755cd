package apogee;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.junit.jupiter.api.Test;

class ReplyTest extends EndToEnd {
    @Test
    void eachRequesterGetsItsOwnReply() throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer replier = producer();
        Inbox inbox = consume(name(), consumer -> consumer.subscribe(topic, "*"), request -> {
            assertDoesNotThrow(() -> stored(replier.send(MessageUtil.createReplyMessage(request, ("re: " + body(request)).getBytes(UTF_8)))));
            return true;
        });
        String[] requests = {"订单", "compressed ".repeat(1000)};

        for (String request : requests) {
            assertEquals("re: " + request, body(producer().request(message(topic, request), PATIENCE.toMillis())));
        }
        inbox.expect(requests);
    }
}
