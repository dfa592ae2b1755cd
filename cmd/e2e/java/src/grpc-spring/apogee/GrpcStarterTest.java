package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.annotation.RocketMQMessageListener;
import org.apache.rocketmq.client.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.client.core.RocketMQClientTemplate;
import org.apache.rocketmq.client.core.RocketMQListener;
import org.apache.rocketmq.client.core.RocketMQTransactionChecker;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;

class GrpcStarterTest extends GrpcEndToEnd {
    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class Application {}

    @RocketMQMessageListener(endpoints = "${test.endpoint}", topic = "orders", tag = "paid", consumerGroup = "listener", requestTimeout = 14)
    static class Listener implements RocketMQListener {
        private final List<MessageView> received = new CopyOnWriteArrayList<>();

        @Override
        public ConsumeResult consume(MessageView message) {
            received.add(message);
            return ConsumeResult.SUCCESS;
        }
    }

    @RocketMQTransactionListener
    static class Checker implements RocketMQTransactionChecker {
        @Override
        public TransactionResolution check(MessageView message) {
            return TransactionResolution.COMMIT;
        }
    }

    @Test
    void anApplicationSendsListensAndReceivesOnANewBroker() throws Exception {
        String endpoint = ownDaemon("transactionTimeOut=500", "transactionCheckInterval=200").grpc();
        String payments = typedTopic("TRANSACTION", 1);
        ConfigurableApplicationContext context = closedAfterTest(new SpringApplicationBuilder(Application.class, Listener.class, Checker.class)
                .properties("test.endpoint=" + endpoint, "spring.main.banner-mode=off", "logging.level.root=warn",
                        "rocketmq.producer.endpoints=" + endpoint, "rocketmq.producer.request-timeout=" + PATIENCE.toSeconds(),
                        "rocketmq.simple-consumer.endpoints=" + endpoint, "rocketmq.simple-consumer.request-timeout=" + PATIENCE.toSeconds(),
                        "rocketmq.simple-consumer.consumer-group=template", "rocketmq.simple-consumer.topic=" + payments,
                        "rocketmq.simple-consumer.tag=*")
                .registerShutdownHook(false).run());
        RocketMQClientTemplate template = context.getBean(RocketMQClientTemplate.class);

        template.syncSendNormalMessage("orders:unpaid", "filtered");
        template.syncSendNormalMessage("orders:paid", "订单 1");
        assertEquals(List.of("订单 1"), texts(awaitCount(context.getBean(Listener.class).received, 1)));

        template.sendMessageInTransaction(payments, "committed").getTransaction().commit();
        template.sendMessageInTransaction(payments, "checked");
        for (MessageView message : expect(template::receive, "committed", "checked")) {
            template.ack(message);
        }
        awaitAcknowledged("template", payments);
    }
}
