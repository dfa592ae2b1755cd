package apogee;

import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.ROLLBACK_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.Test;

class TransactionTest extends EndToEnd {
    private static final String ABANDONED = "TRANS_CHECK_MAX_TIME_TOPIC";

    private final List<MessageExt> checked = new CopyOnWriteArrayList<>();

    /** Its local transactions end as the argument of each send says. */
    private TransactionMQProducer producer(String group, Function<MessageExt, LocalTransactionState> check) throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(group);
        producer.setTransactionListener(new Outcomes(message -> {
            checked.add(message);
            return check.apply(message);
        }));
        return start(producer);
    }

    @Test
    void onlyCommittedMessagesArrive() throws Exception {
        String topic = newTopic(1);
        TransactionMQProducer producer = producer(name(), _ -> UNKNOW);
        String large = "compressed ".repeat(1000);

        stored(producer.sendMessageInTransaction(message(topic, "paid", "undecided"), UNKNOW));
        stored(producer.sendMessageInTransaction(message(topic, "paid", "rolled back"), ROLLBACK_MESSAGE));
        SendResult sent = stored(producer.sendMessageInTransaction(message(topic, "paid", large), COMMIT_MESSAGE));

        MessageExt received = consume(name(), consumer -> consumer.subscribe(topic, "paid")).expect(large).getFirst();
        assertEquals(sent.getMsgId(), received.getMsgId());
        assertNull(received.getProperty("TRAN_MSG"));
    }

    @Test
    void checksDecideWhatTheProducerLeftOpen() throws Exception {
        ownDaemon("transactionTimeOut=100", "transactionCheckInterval=60000");
        String topic = newTopic(1);
        TransactionMQProducer producer = producer(name(), message -> body(message).equals("paid") ? COMMIT_MESSAGE : ROLLBACK_MESSAGE);

        stored(producer.sendMessageInTransaction(message(topic, "unpaid"), UNKNOW));
        SendResult sent = stored(producer.sendMessageInTransaction(message(topic, "paid"), UNKNOW));

        consume(topic).expect("paid");
        await("both checks").until(() -> checked.size() == 2);
        MessageExt check = checked.stream().filter(message -> body(message).equals("paid")).findAny().orElseThrow();
        assertEquals(topic, check.getTopic());
        assertEquals(sent.getMsgId(), check.getTransactionId());
    }

    @Test
    void anotherProducerOfTheGroupIsAskedAfterAKill() throws Exception {
        Daemon daemon = ownDaemon("transactionTimeOut=100", "transactionCheckInterval=500", "transactionCheckMax=1000");
        String topic = newTopic(1);
        String group = name();
        TransactionMQProducer first = producer(group, _ -> UNKNOW);
        stored(first.sendMessageInTransaction(message(topic, "before"), UNKNOW));
        first.shutdown();

        daemon.restart();

        stored(producer(group, _ -> COMMIT_MESSAGE).sendMessageInTransaction(message(topic, "after"), COMMIT_MESSAGE));
        consume(topic).expect("before", "after");
    }

    @Test
    void toolsResumeAnAbandonedTransaction() throws Exception {
        ownDaemon("transactionTimeOut=100", "transactionCheckInterval=1000", "transactionCheckMax=2");
        String topic = newTopic(1);
        DefaultMQAdminExt admin = connect(new DefaultMQAdminExt());
        afterTest(admin::shutdown);
        admin.start();
        TransactionMQProducer producer = producer(name(), _ -> checked.size() > 2 ? COMMIT_MESSAGE : UNKNOW);
        String id = stored(producer.sendMessageInTransaction(message(topic, "doubtful"), UNKNOW)).getMsgId();

        await("the topic of abandoned transactions").ignoreExceptions().until(() -> admin.maxOffset(queues(ABANDONED).getFirst()) == 1);
        assertEquals(2, checked.size());
        assertEquals(true, admin.resumeCheckHalfMessage(ABANDONED, id));

        consume(topic).expect("doubtful");
    }
}
