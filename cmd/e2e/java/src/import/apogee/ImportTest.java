package apogee;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.ROLLBACK_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.header.UpdateConsumerOffsetRequestHeader;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.junit.jupiter.api.Test;

/** RocketMQ writes a store, and the same clients carry on against its import. */
class ImportTest extends EndToEnd {
    private static final Duration ROCKETMQ_PATIENCE = Duration.ofSeconds(60);
    private static final long HOUR = 3_600_000;
    private static final List<String> READ_BACK = List.of("orders", "later", "jobs", "remade", "%DLQ%billing");

    private final Map<String, List<String>> written = new TreeMap<>();
    private Path home;
    private MessageExt inFlight;

    private record Outcome(int status, String output) {}

    @Test
    void clientsCarryOnWhereTheyStopped() throws Exception {
        Daemon apogee = ownDaemon();
        apogee.stop();
        home = Files.createTempDirectory("import");
        Outcome imported;
        try (RocketMQ rocketMQ = new RocketMQ(home)) {
            rocketMQ.awaitReady();
            try (Clients clients = new Clients(rocketMQ.namesrv())) {
                // Its first registration is often lost, and the next comes ten seconds later.
                await("RocketMQ's broker to register").atMost(Duration.ofMinutes(1))
                        .until(() -> !clients.api().getBrokerClusterInfo(Clients.TIMEOUT).getBrokerAddrTable().isEmpty());
                write(clients);
            }
            Outcome refused = runImport(rocketMQ);
            assertTrue(refused.status() != 0 && refused.output().contains("a RocketMQ broker is running"), refused.output());
            rocketMQ.stop();
            imported = runImport(rocketMQ);
        }
        assertEquals(0, imported.status(), imported.output());
        for (String line : List.of(" 3 pending delays\n", " 1 undecided transaction\n", " 2 unacked messages\n",
                "Not carried over:\n  - 2 messages from before the deletion of topic remade\n")) {
            assertTrue(imported.output().contains(line), imported.output());
        }

        apogee.restart("storePathRootDir=" + home.resolve("imported"), "transactionTimeOut=100");
        try (Clients clients = new Clients(apogee.namesrv())) {
            carryOn(clients);
        }
    }

    private Outcome runImport(RocketMQ from) throws Exception {
        Process process = new ProcessBuilder(System.getProperty("apogee.binary"), "import", "--from", from.store().toString(),
                "-c", from.settings().toString(), "--storePathRootDir", home.resolve("imported").toString()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        return new Outcome(process.waitFor(), output);
    }

    private void write(Clients clients) throws Exception {
        for (String topic : List.of("jobs", "later", "paid", "orders", "remade")) {
            clients.newTopic(new TopicConfig(topic, 1, 1, 6));
        }
        DefaultMQProducer producer = clients.producer();
        await("the routes").ignoreExceptions().until(() -> !clients.queues("remade").isEmpty());
        writePops(clients);
        writeDelays(producer);

        var payer = clients.transactions(half -> body(half).equals("rolled back") ? ROLLBACK_MESSAGE : UNKNOW);
        payer.sendMessageInTransaction(message("paid", "committed"), COMMIT_MESSAGE);
        payer.sendMessageInTransaction(message("paid", "rolled back"), ROLLBACK_MESSAGE);
        payer.sendMessageInTransaction(message("paid", "undecided"), UNKNOW);

        writeOrders(clients, producer);
        stored(producer.send(List.of(message("remade", "old 0"), message("remade", "old 1"))));
        await("the old messages").until(() -> clients.read("remade").size() == 2);
        clients.api().deleteTopicInBroker(clients.brokerAddress(), "remade", Clients.TIMEOUT);
        clients.newTopic(new TopicConfig("remade", 1, 1, 6));
        stored(producer.send(message("remade", "new 0")));

        await("the short delays").atMost(ROCKETMQ_PATIENCE).until(() -> clients.read("later").size() == 2);
        await("the pop's retry").atMost(ROCKETMQ_PATIENCE).ignoreExceptions().until(() -> clients.read("%RETRY%workers_jobs").size() == 1);
        await("the consumer's retry").atMost(ROCKETMQ_PATIENCE).ignoreExceptions().until(() -> clients.read("%RETRY%billing").size() == 1);
        await("the record of both decisions").atMost(ROCKETMQ_PATIENCE).ignoreExceptions()
                .until(() -> String.join("", bodies(clients.read("RMQ_SYS_TRANS_OP_HALF_TOPIC"))).split(",").length >= 2);
        for (String topic : READ_BACK) {
            written.put(topic, describe(clients.read(topic)));
        }
    }

    private void writePops(Clients clients) throws Exception {
        clients.fill(clients.queues("jobs").getFirst(), "acked", "in flight", "timed out", "new");
        List<MessageExt> popped = clients.pop("workers", "jobs", 2, HOUR);
        assertEquals(List.of("acked", "in flight"), bodies(popped));
        clients.ack("workers", popped.get(0));
        inFlight = popped.get(1);
        assertEquals(List.of("timed out"), bodies(clients.pop("workers", "jobs", 1, 1000)));
    }

    private void writeDelays(DefaultMQProducer producer) throws Exception {
        for (int level = 1; level <= 2; level++) {
            Message delayed = message("later", "level " + level);
            delayed.setDelayTimeLevel(level);
            stored(producer.send(delayed));
        }
        String handle = null;
        for (long millis : new long[] {1000, HOUR, 2 * HOUR}) {
            Message timed = message("later", "timer " + millis);
            timed.setDelayTimeMs(millis);
            handle = stored(producer.send(timed)).getRecallHandle();
        }
        producer.recallMessage("later", handle);
    }

    private void writeOrders(Clients clients, DefaultMQProducer producer) throws Exception {
        for (int i = 0; i < 120; i += 10) {
            stored(producer.send(IntStream.range(i, i + 10).mapToObj(n -> new Message("orders", "tag" + n % 2, "key" + n, order(n).getBytes(UTF_8))).toList()));
        }
        stored(producer.send(message("orders", "compressed ".repeat(1000))));
        await("the orders").until(() -> clients.read("orders").size() == 121);

        String broker = clients.brokerAddress();
        var group = new SubscriptionGroupConfig();
        group.setGroupName("billing");
        group.setRetryMaxTimes(5);
        clients.api().createSubscriptionGroup(broker, group, Clients.TIMEOUT);
        var commit = new UpdateConsumerOffsetRequestHeader();
        commit.setConsumerGroup("billing");
        commit.setTopic("orders");
        commit.setQueueId(0);
        commit.setCommitOffset(118L);
        clients.api().updateConsumerOffset(broker, commit, Clients.TIMEOUT);
        List<MessageExt> orders = clients.read("orders");
        for (int level = -1; level <= 2; level++) {
            if (level != 0) { // a dead letter, a retry that is due in a second, and one in an hour
                clients.api().consumerSendMessageBack(broker, "broker-a", orders.get(level + 1), "billing", level, Clients.TIMEOUT, 5);
            }
        }
    }

    private void carryOn(Clients clients) throws Exception {
        for (String topic : READ_BACK) {
            assertEquals(written.get(topic), describe(clients.read(topic)), topic);
        }
        assertEquals(List.of(order(77)), bodies(clients.producer().queryMessage("orders", "key77", 10, 0, Long.MAX_VALUE).getMessageList()));
        assertEquals(5, clients.api().getSubscriptionGroupConfig(clients.brokerAddress(), "billing", Clients.TIMEOUT).getRetryMaxTimes());
        clients.consume("billing", consumer -> consumer.subscribe("orders", "*")).expect(order(2), order(118), order(119), "compressed ".repeat(1000));

        Map<String, Integer> retries = new TreeMap<>();
        await("the pops").until(() -> {
            clients.pop("workers", "jobs", 32, HOUR).forEach(message -> retries.put(body(message), message.getReconsumeTimes()));
            return retries.size() >= 2;
        });
        assertEquals(Map.of("timed out", 1, "new", 0), retries);
        clients.ack("workers", inFlight);

        clients.transactions(_ -> COMMIT_MESSAGE).sendMessageInTransaction(message("paid", "hello"), ROLLBACK_MESSAGE);
        await("the check").until(() -> bodies(clients.read("paid")).equals(List.of("committed", "undecided")));
    }

    private static String order(int n) {
        return n + " " + "x".repeat(1000);
    }

    private static List<String> describe(List<MessageExt> messages) {
        return messages.stream().map(m -> List.of(m.getQueueOffset(), m.getMsgId(), m.getStoreTimestamp(), m.getBornTimestamp(), m.getBornHost(),
                m.getReconsumeTimes(), new TreeMap<>(m.getProperties()), body(m).hashCode()).toString()).toList();
    }
}
