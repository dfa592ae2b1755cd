package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.Test;

/** The admin library of 4.9, which reads bodies with fastjson 1.2 as the dashboard does. */
class Admin4Test extends EndToEnd {
    @Test
    void readsEveryKindOfBody() throws Exception {
        DefaultMQAdminExt admin = connect(new DefaultMQAdminExt(PATIENCE.toMillis()));
        afterTest(admin::shutdown);
        admin.start();
        MessageQueue queue = newQueue();
        String topic = queue.getTopic(), group = name(), broker = brokerAddress();
        long timeout = PATIENCE.toMillis();
        fill(queue, "a", "b");
        Inbox inbox = consume(group, consumer -> consumer.subscribe(topic, "*"));
        inbox.expect("a", "b");
        String client = inbox.consumer().buildMQClientId();

        assertEquals(2, admin.examineTopicStats(topic).getOffsetTable().get(queue).getMaxOffset());
        assertEquals(2, admin.examineConsumeStats(group).getOffsetTable().get(queue).getBrokerOffset());
        assertTrue(admin.fetchConsumeStatsInBroker(broker, false, timeout).getConsumeStatsList().stream()
                .filter(groups -> groups.containsKey(group)).flatMap(groups -> groups.get(group).stream())
                .anyMatch(stats -> stats.getOffsetTable().containsKey(queue)));
        await("the client's offset").until(() -> admin.getConsumeStatus(topic, group, ""), Map.of(client, Map.of(queue, 2L))::equals);
        assertEquals("*", admin.examineConsumerConnectionInfo(group).getSubscriptionTable().get(topic).getSubString());
        assertTrue(admin.getConsumerRunningInfo(group, client, false).getMqTable().containsKey(queue));
        assertEquals(Set.of(group), admin.queryTopicConsumeByWho(topic).getGroupList());
        assertEquals(1, admin.getAllTopicConfig(broker, timeout).getTopicConfigTable().get(topic).getReadQueueNums());
        assertEquals(16, admin.examineSubscriptionGroupConfig(broker, group).getRetryMaxTimes());
        assertEquals(2, admin.viewBrokerStatsData(broker, "TOPIC_PUT_NUMS", topic).getStatsDay().getSum());
        assertEquals(3, admin.fetchBrokerRuntimeStats(broker).getTable().get("getTransferedTps").split(" ").length);
        assertEquals("broker-a", admin.getBrokerConfig(broker).getProperty("brokerName"));
    }
}
