package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.RPCHook;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class AccessTest extends EndToEnd {
    private static final int NO_PERMISSION = 16;

    @BeforeEach
    void startWithOneNormalUser() throws Exception {
        ownDaemon("authenticationEnabled=true", "authorizationEnabled=true", "initAuthenticationUser=admin:admin-secret",
                "messageDelayLevel=10ms", "transactionTimeOut=100", "transactionCheckInterval=200");
        apogee("shop-secret", "user", "create", "shop");
        apogee("", "acl", "grant", "shop", "Pub,Sub", "Topic:orders", "Group:shop");
    }

    @Test
    void signedClientsSendConsumeRetryAndLookUpOverTls() throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(name(), new AclClientRPCHook(new SessionCredentials("shop", "shop-secret", "token")));
        producer.setUseTLS(true);
        Message first = message("orders", "标签", "订单");
        first.setKeys("key");
        SendResult sent = stored(start(producer).send(first));
        String large = "x".repeat(300_000);
        stored(producer.send(List.of(message("orders", "b1"), message("orders", large))));

        consumeAsShop().expect("订单", "订单", "b1", large);
        var lookups = MQClientManager.getInstance().getOrCreateMQClientInstance(producer).getMQAdminImpl();
        assertEquals("订单", body(lookups.queryMessageByUniqKey("orders", sent.getMsgId())));
        assertEquals("订单", body(producer.viewMessage("orders", sent.getOffsetMsgId())));
        // The first send asks for the route before it makes the topic, which is logged if the client is slow in between.
        assertEquals(List.of(), daemon().log().lines()
                .filter(line -> line.contains("refusing a request") && !line.contains("no broker has topic \\\"orders\\\"")).toList());
    }

    @Test
    void aTransactionIsCheckedAndCommittedByItsNormalUser() throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(name(), keys("shop", "shop-secret"));
        producer.setTransactionListener(new Outcomes(
                message -> body(message).equals("checked") ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.UNKNOW));
        start(producer).sendMessageInTransaction(message("orders", "committed"), LocalTransactionState.COMMIT_MESSAGE);
        producer.sendMessageInTransaction(message("orders", "checked"), LocalTransactionState.UNKNOW);
        consumeAsShop().expect("committed", "checked");
    }

    @Test
    void refusalsNameTheirCause() throws Exception {
        refused("not signed", () -> producer().send(message("orders", "x")));
        refused("with that password", () -> start(new DefaultMQProducer(name(), keys("shop", "guess"))).send(message("orders", "x")));
        refused("no permission for Pub", () -> start(new DefaultMQProducer(name(), keys("shop", "shop-secret"))).send(message("audit", "x")));
    }

    private static void refused(String cause, Executable send) {
        Throwable failure = assertThrows(Exception.class, send);
        MQBrokerException refusal = (MQBrokerException) (failure instanceof MQBrokerException ? failure : failure.getCause());
        assertEquals(NO_PERMISSION, refusal.getResponseCode());
        assertTrue(refusal.getErrorMessage().contains(cause), refusal::getErrorMessage);
    }

    private static RPCHook keys(String user, String password) {
        return new AclClientRPCHook(new SessionCredentials(user, password));
    }

    /** Sends the message 订单 back once. */
    private Inbox consumeAsShop() throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("shop", keys("shop", "shop-secret"), new AllocateMessageQueueAveragely());
        consumer.setUseTLS(true);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe("orders", "*");
        Inbox inbox = new Inbox(consumer, message -> !body(message).equals("订单") || message.getReconsumeTimes() > 0);
        start(consumer);
        return inbox;
    }
}
