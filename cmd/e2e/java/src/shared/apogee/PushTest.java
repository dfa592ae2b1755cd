package apogee;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PushTest extends EndToEnd {
    @Test
    void newConsumerGetsTheFirstMessageAndLaterOnes() throws Exception {
        MessageQueue queue = newQueue();
        Inbox inbox = consume(queue.getTopic());

        fill(queue, "while it starts");
        inbox.expect("while it starts");
        fill(queue, "while its pull is held");
        inbox.expect("while it starts", "while its pull is held");
    }

    @Test
    void backlogArrivesWhole() throws Exception {
        String topic = newTopic(4);
        DefaultMQProducer producer = producer();
        List<String> bodies = IntStream.range(0, 1000).mapToObj(i -> "message " + i).toList();
        for (int from = 0; from < bodies.size(); from += 125) {
            stored(producer.send(bodies.subList(from, from + 125).stream().map(body -> message(topic, body)).toList()));
        }

        consume(topic).expect(bodies.toArray(String[]::new));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Aa", "other || Aa", "订单 || \uD83D\uDE80"})
    void tagsFilter(String expression) throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        stored(producer.send(message(topic, "untagged")));
        for (String tag : List.of("BB", "other", "Aa", "订单", "\uD83D\uDE80")) {
            stored(producer.send(message(topic, tag, tag)));
        }

        consume(name(), consumer -> consumer.subscribe(topic, expression)).expect(expression.split(" \\|\\| "));
    }

    @Test
    void membersShareQueuesAndTakeThemBack() throws Exception {
        String topic = newTopic(4);
        String group = name();
        List<MessageQueue> queues = queues(topic);
        Inbox first = consume(group, consumer -> consumer.subscribe(topic, "*"));
        await("one member to take every queue").until(() -> first.queues(topic), queues::equals);

        Inbox second = consume(group, consumer -> consumer.subscribe(topic, "*"));
        await("two queues each").until(() -> first.queues(topic).size() == 2 && second.queues(topic).size() == 2);
        fill(first.queues(topic).getFirst(), "for the first");
        fill(second.queues(topic).getFirst(), "for the second");
        first.expect("for the first");
        second.expect("for the second");

        second.consumer().shutdown();
        await("the first to take them back").until(() -> first.queues(topic), queues::equals);
        for (MessageQueue queue : queues) {
            fill(queue, "again");
        }
        first.expect("for the first", "again", "again", "again", "again");
    }

    @Test
    void consumerStartsFromATime() throws Exception {
        MessageQueue queue = newQueue();
        fill(queue, "old");
        long from = (System.currentTimeMillis() / 1000 + 1) * 1000; // the client takes whole seconds
        await("the next second").until(() -> System.currentTimeMillis() > from);
        fill(queue, "new");

        consume(name(), consumer -> {
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_TIMESTAMP);
            consumer.setConsumeTimestamp(UtilAll.timeMillisToHumanString3(from));
            consumer.subscribe(queue.getTopic(), "*");
        }).expect("new");
    }
}
