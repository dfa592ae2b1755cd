package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.protocol.body.QueueTimeSpan;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.Test;

/** mqadmin's subcommands, and the calls of its library that the dashboard and scripts make. */
class MqAdminTest extends EndToEnd {
    private static final String CLUSTER = " -c DefaultCluster";

    private MqAdmin mqadmin() throws Exception {
        MqAdmin mqadmin = new MqAdmin(daemon().namesrv());
        afterTest(mqadmin::close);
        return mqadmin;
    }

    private DefaultMQAdminExt library() throws Exception {
        DefaultMQAdminExt admin = connect(new DefaultMQAdminExt(PATIENCE.toMillis()));
        afterTest(admin::shutdown);
        admin.start();
        return admin;
    }

    private String newGroup(DefaultMQAdminExt admin) throws Exception {
        SubscriptionGroupConfig config = new SubscriptionGroupConfig();
        config.setGroupName(name());
        admin.createAndUpdateSubscriptionGroupConfig(brokerAddress(), config);
        return config.getGroupName();
    }

    @Test
    void managesTopicsAndGroups() throws Exception {
        MqAdmin mq = mqadmin();
        String topic = name(), group = name(), listed = name(), broker = " -b " + brokerAddress();

        mq.expect("updateTopic -r 2 -w 2 -a +message.type=NORMAL -t " + topic + CLUSTER, "success");
        mq.await("topicRoute -t " + topic, "\"readQueueNums\":2");
        mq.expect("topicClusterList -t " + topic, "^DefaultCluster$");
        mq.expect("topicList", "^" + topic + "$");
        mq.expect("allocateMQ -i 127.0.0.1,127.0.0.2 -t " + topic, "\"queueId\":1");
        mq.expect("updateTopicPerm -p 4 -t " + topic + CLUSTER, "from 6 to 4");
        mq.expect("updateSubGroup -r 5 -g " + group + CLUSTER, "success");
        mq.expect("getConsumerConfig -g " + group, "retryMaxTimes = 5");
        mq.expect("setConsumeMode -m POP -q 1 -t " + topic + " -g " + group + CLUSTER, "success");

        Files.writeString(mq.home().resolve("topics"), "[{\"topicName\":\"" + listed + "\",\"readQueueNums\":3,\"writeQueueNums\":3}]");
        mq.expect("updateTopicList -f topics" + broker, "success");
        Files.writeString(mq.home().resolve("groups"), "[{\"groupName\":\"" + listed + "\"}]");
        mq.expect("updateSubGroupList -f groups" + broker, "success");
        mq.expect("exportMetadata -f ." + CLUSTER, "success");
        String exported = Files.readString(mq.home().resolve("metadata.json"));
        assertTrue(Stream.of(topic, group, listed).allMatch(name -> exported.contains('"' + name + '"')), exported);
        assertFalse(exported.contains("TBW102"), exported);

        mq.expect("updateOrderConf -m put -v broker-a:2 -t " + topic, "success");
        mq.expect("updateOrderConf -m get -t " + topic, "broker-a:2");
        mq.expect("updateKvConfig -s ORDER_TOPIC_CONFIG -v broker-a:1 -k " + topic, "success");
        mq.expect("updateOrderConf -m get -t " + topic, "broker-a:1");
        mq.expect("deleteKvConfig -s ORDER_TOPIC_CONFIG -k " + topic, "success");
        mq.expect("deleteSubGroup -r true -g " + group + CLUSTER, "success");
        mq.expect("getConsumerConfig -g " + listed, "groupName = " + listed);
        assertFalse(mq.expect("getConsumerConfig -g " + group).contains("groupName"));
        mq.expect("deleteTopic -t " + topic + CLUSTER, "success");
        assertFalse(mq.expect("topicList").lines().anyMatch(topic::equals));
    }

    @Test
    void showsLiteTopics() throws Exception {
        MqAdmin mq = mqadmin();
        String parent = name(), group = name(), of = " -p " + parent, in = " -g " + group;
        mq.expect("updateTopic -a +message.type=LITE,+lite.topic.expiration=60 -t " + parent + CLUSTER, "success");
        mq.expect("updateSubGroup -o true --attributes +lite.bind.topic=" + parent + ",+lite.sub.wildcard=true" + in + CLUSTER, "success");
        DefaultMQProducer producer = producer();
        for (String lite : List.of("a", "b", "b")) {
            Message message = message(parent, "red", "text");
            MessageAccessor.setLiteTopic(message, lite);
            producer.send(message);
        }

        mq.expect("getBrokerLiteInfo -d" + CLUSTER, " default 2000000 [1-9]", '"' + parent + "\":60", '"' + group + '"');
        mq.expect("getParentTopicInfo" + of, "^broker-a 60 2 \\d+ \\[" + group);
        mq.expect("getLiteTopicInfo -s -l b" + of, "^broker-a 0 2 \\d{4}-.* true 0");
        mq.expect("getLiteClientInfo -c nobody" + of + in, "^broker-a N/A N/A N/A");
        mq.expect("getLiteGroupInfo" + of + in, "Total Lag Count: 3", "^1 b 2 \\d{4}-", "^1 a 1 \\d{4}-");
        mq.expect("getLiteGroupInfo -l b" + of + in, "^broker-a 2 0 2 -");
        mq.expect("triggerLiteDispatch" + of + in, "^broker-a dispatched");
    }

    @Test
    void findsMessages() throws Exception {
        MqAdmin mq = mqadmin();
        String topic = newTopic(1), of = " -t " + topic;
        Message message = message(topic, "red", "first");
        message.setKeys("order-1");
        SendResult sent = stored(producer().send(message));
        mq.expect("sendMessage -p second -c blue" + of, "SEND_OK");

        mq.await("topicStatus" + of, "^broker-a 0 0 2 \\d{4}-");
        mq.expect("queryMsgById -f UTF-8 -i " + sent.getOffsetMsgId() + of, "Tags: \\[red\\]", "first");
        mq.expect("queryMsgByUniqueKey -i " + sent.getMsgId() + of, "Keys: \\[order-1\\]");
        mq.expect("queryMsgByKey -k order-1" + of, "^" + sent.getMsgId() + " 0 0");
        mq.expect("queryMsgByOffset -b broker-a -i 0 -o 1" + of, "Tags: \\[blue\\]");
        mq.expect("printMsg" + of, "BODY: first", "BODY: second");
        mq.expect("printMsgByQueue -a broker-a -i 0 -p true -d true -s blue" + of, "BODY: second");
        mq.expect("consumeMessage -b broker-a -i 0 -o 0 -c 1" + of, "BODY: first");
        mq.expect("queryCq -q 0 -i 0 -c 5" + of, "max: 2, min: 0", "tagsCode=" + "red".hashCode(), "tagsCode=" + "blue".hashCode());
        mq.expect("checkMsgSendRT -a 2" + of, "^broker-a 0 true");
        mq.expect("sendMsgStatus -b broker-a -c 1", "SEND_OK");
    }

    @Test
    void showsAndMovesAGroup() throws Exception {
        MqAdmin mq = mqadmin();
        String topic = newTopic(1), group = name(), of = " -t " + topic, in = " -g " + group;
        DefaultMQProducer producer = producer();
        SendResult red = stored(producer.send(message(topic, "red", "a")));
        SendResult blue = stored(producer.send(message(topic, "blue", "b")));
        stored(producer.send(message(topic, "red", "c")));
        Inbox inbox = consume(group, consumer -> consumer.subscribe(topic, "red || green"));
        inbox.expect("a", "c");
        String client = inbox.consumer().buildMQClientId();

        await("the consumer to finish").until(() -> inbox.consumer().getOffsetStore().cloneOffsetTable(topic).containsValue(3L));
        inbox.consumer().getDefaultMQPushConsumerImpl().persistConsumerOffset(); // which it would first do after 10 s
        mq.await("consumerProgress" + in + of, "^" + topic + " broker-a 0 3 3 0 0 \\d{4}-");
        mq.expect("consumerProgress -s true" + in, "^" + topic + " broker-a 0 3 3 " + client.split("@")[0]);
        mq.expect("consumerConnection" + in, "^" + client + " 127.0.0.1:\\d+ JAVA V5_5_1", "^" + topic + " red \\|\\| green", "CONSUME_PASSIVELY");
        mq.expect("consumerStatus -i " + client + in, "#Consumer MQ Detail#", topic);
        mq.expect("queryMsgById -i " + red.getOffsetMsgId() + of, "consumerGroup=" + group + ", trackType=CONSUMED,");
        mq.expect("queryMsgById -i " + blue.getOffsetMsgId() + of, "trackType=CONSUMED_BUT_FILTERED");
        mq.expect("queryMsgById -i " + red.getOffsetMsgId() + " -d " + client + of + in, "CR_SUCCESS");
        inbox.expect("a", "c", "a");
        mq.expect("statsAll" + of, "^" + topic + " " + group + " 0 ");

        MQClientManager.getInstance().getOrCreateMQClientInstance(producer).sendHeartbeatToAllBrokerWithLock();
        mq.await("producerConnection -g " + producer.getProducerGroup() + of, producer.buildMQClientId());
        mq.expect("producer -b " + brokerAddress(), producer.getProducerGroup());

        inbox.consumer().shutdown();
        fill(queues(topic).getFirst(), "d", "e");
        mq.expect("consumerProgress" + in + of, "^" + topic + " broker-a 0 5 3 2 ", "Diff Total: 2");
        mq.expect("brokerConsumeStats -l 2 -b " + brokerAddress(), "^" + topic + " " + group + " broker-a 0 5 3 2 ");
        String copy = newGroup(library());
        mq.expect("cloneGroupOffset -s " + group + " -d " + copy + of, "success");
        mq.await("consumerProgress -g " + copy + of, "^" + topic + " broker-a 0 5 3 2 ");
        mq.expect("resetOffsetByTime -s 0" + in + of, "^broker-a 0 0");
        mq.expect("consumerProgress" + in + of, "Diff Total: 5");
        mq.expect("skipAccumulatedMessage" + in + of, "^broker-a 0 5");
        mq.expect("consumerProgress" + in + of, "Diff Total: 0");
    }

    @Test
    void reportsOnTheCluster() throws Exception {
        MqAdmin mq = mqadmin();
        MessageQueue queue = newQueue();
        fill(queue, "a");

        mq.expect("clusterList", "^DefaultCluster broker-a 0 " + brokerAddress() + " V5_5_1 .* true$");
        mq.expect("clusterList -m", "^DefaultCluster broker-a 0 0 [1-9]");
        mq.expect("brokerStatus" + CLUSTER, "putTps : [\\d.]+", "msgPutTotalTodayNow : [1-9]", "commitLogDiskRatio : [01]\\.");
        mq.expect("getBrokerConfig" + CLUSTER, "^brokerName = broker-a$", "^fileReservedTime = 72$");
        mq.expect("getNamesrvConfig", "^orderMessageEnable = false$");
        mq.expect("topicList -c", "^DefaultCluster " + queue.getTopic());
        mq.expect("consumerProgress", "#Diff Total");
        mq.expect("exportConfigs -f ." + CLUSTER, "success");
        mq.expect("exportMetrics -f ." + CLUSTER, "success");
        assertTrue(Files.readString(mq.home().resolve("metrics.json")).contains("normalInTps"));
        mq.expect("cleanExpiredCQ" + CLUSTER, "success");
        mq.expect("cleanUnusedTopic" + CLUSTER, "success");
        mq.expect("deleteExpiredCommitLog" + CLUSTER, "success");
    }

    @Test
    void changesHarmlessSettingsOnly() throws Exception {
        ownDaemon();
        MqAdmin mq = mqadmin();
        String topic = newTopic(1);

        mq.expect("updateBrokerConfig -k brokerPermission -v 4" + CLUSTER, "success");
        mq.expect("topicRoute -t " + topic, "\"perm\":4");
        mq.expect("updateBrokerConfig -k brokerPermission -v 6" + CLUSTER, "success");
        mq.expect("topicRoute -t " + topic, "\"perm\":6");
        assertTrue(mq.run("updateBrokerConfig -k storePathRootDir -v elsewhere" + CLUSTER).contains("cannot be changed over the network"));
        mq.expect("updateNamesrvConfig -k orderMessageEnable -v true", "success");
        mq.expect("getNamesrvConfig", "^orderMessageEnable = true$");
        mq.expect("wipeWritePerm -b broker-a", "OK");
        mq.expect("topicRoute -t " + topic, "\"perm\":4");
        mq.expect("addWritePerm -b broker-a", "OK");
        mq.expect("topicRoute -t " + topic, "\"perm\":6");
    }

    @Test
    void libraryReadsWhatNoSubcommandDoes() throws Exception {
        DefaultMQAdminExt admin = library();
        MessageQueue queue = newQueue();
        String topic = queue.getTopic(), group = name(), broker = brokerAddress();
        fill(queue, "a", "b");
        Inbox inbox = consume(group, consumer -> consumer.subscribe(topic, "*"));
        long lastStored = inbox.expect("a", "b").stream().mapToLong(message -> message.getStoreTimestamp()).max().orElseThrow();

        await("the client's offset").until(() -> admin.getConsumeStatus(topic, group, ""),
                Map.of(inbox.consumer().buildMQClientId(), Map.of(queue, 2L))::equals);
        assertEquals("*", admin.querySubscription(group, topic).getSubString());
        assertEquals(Set.of(group), admin.queryTopicConsumeByWho(topic).getGroupList());
        assertEquals(1, admin.examineTopicConfig(broker, topic).getReadQueueNums());
        inbox.consumer().shutdown();

        await("the offsets").until(() -> admin.queryTopicsByConsumer(group).getTopicList().contains(topic));
        QueueTimeSpan span = admin.queryConsumeTimeSpan(topic, group).getFirst();
        assertEquals(List.of(lastStored, lastStored, 0L), List.of(span.getMaxTimeStamp(), span.getConsumeTimeStamp(), span.getDelayTime()));
        String copy = newGroup(admin);
        admin.cloneGroupOffset(group, copy, topic, true);
        assertEquals(2, admin.examineConsumeStats(broker, copy, topic, PATIENCE.toMillis()).getOffsetTable().get(queue).getConsumerOffset());
        assertFalse(admin.updateAndGetGroupReadForbidden(broker, group, topic, false).getReadable());
        assertThrows(MQClientException.class, () -> admin.viewBrokerStatsData(broker, "TOPIC_PUT_NUMS", name()));
    }

    @Test
    void listingsInPagesLeaveNothingOut() throws Exception {
        ownDaemon();
        DefaultMQAdminExt admin = library();
        for (int i = 0; i < 3; i++) {
            newTopic(1);
            newGroup(admin);
        }
        Set<String> topics = admin.fetchAllTopicList().getTopicList();
        Set<String> groups = admin.getAllSubscriptionGroup(brokerAddress(), PATIENCE.toMillis()).getSubscriptionGroupTable().keySet();

        for (int size : List.of(1, topics.size() - 1, groups.size() - 1)) {
            ClientConfig config = connect(new ClientConfig());
            config.setMaxPageSizeInGetMetadata(size);
            MQClientAPIImpl api = new MQClientAPIImpl(new NettyClientConfig(), null, null, config);
            afterTest(api::shutdown);
            api.start();
            assertEquals(topics, api.getAllTopicConfig(brokerAddress(), PATIENCE.toMillis()).getTopicConfigTable().keySet());
            assertEquals(groups, api.getAllSubscriptionGroup(brokerAddress(), PATIENCE.toMillis()).getSubscriptionGroupTable().keySet());
        }
    }
}
