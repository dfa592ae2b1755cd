package apogee;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.ProducerBuilder;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.constant.PermName;
import org.apache.rocketmq.remoting.protocol.subscription.CustomizedRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;

/** The base of a test class for the gRPC SDK. Its clients have the SDK's defaults, and so use TLS. */
abstract class GrpcEndToEnd extends EndToEnd {
    static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    /** Longer than any test, so that only a test's own doing brings a message back. */
    static final Duration INVISIBLE = Duration.ofMinutes(5);
    static final Duration POLL = Duration.ofSeconds(1);

    /** One of the SDK's calls that receive. */
    interface Source {
        List<MessageView> receive(int most, Duration invisible) throws ClientException;
    }

    static MessageBuilder draft(String topic, String body) {
        return SDK.newMessageBuilder().setTopic(topic).setBody(body.getBytes(UTF_8));
    }

    static String text(MessageView message) {
        return UTF_8.decode(message.getBody()).toString();
    }

    static List<String> texts(Collection<MessageView> messages) {
        return messages.stream().map(GrpcEndToEnd::text).toList();
    }

    static List<String> sorted(Collection<String> texts) {
        return texts.stream().sorted().toList();
    }

    /** Receives until there are as many messages as bodies, and requires just those, in any order. */
    static List<MessageView> expect(Source source, String... bodies) {
        List<MessageView> received = new ArrayList<>();
        await(bodies.length + " messages").until(() -> {
            received.addAll(source.receive(32, INVISIBLE));
            return received.size() >= bodies.length;
        });
        assertEquals(sorted(List.of(bodies)), sorted(texts(received)));
        return received;
    }

    /** Waits until a listener has filled the list to that size. */
    static List<MessageView> awaitCount(List<MessageView> received, int count) {
        await(count + " messages").until(received::size, size -> size >= count);
        return List.copyOf(received);
    }

    ClientConfigurationBuilder configure() {
        return ClientConfiguration.newBuilder().setEndpoints(daemon().grpc()).setRequestTimeout(PATIENCE);
    }

    /** The test does not wait for the closing: a push consumer's takes as long as its open polls. */
    <T extends Closeable> T closedAfterTest(T client) {
        afterTest(() -> CompletableFuture.runAsync(() -> {
            try {
                client.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }, Thread::startVirtualThread));
        return client;
    }

    /** It does not retry, which could hide a failed send. */
    ProducerBuilder producerOf(String... topics) {
        return SDK.newProducerBuilder().setClientConfiguration(configure().build()).setTopics(topics).setMaxAttempts(1);
    }

    Producer sender(String... topics) throws ClientException {
        return closedAfterTest(producerOf(topics).build());
    }

    SimpleConsumer simple(String topic) throws ClientException {
        return simple(name(), topic, FilterExpression.SUB_ALL);
    }

    SimpleConsumer simple(String group, String topic, FilterExpression filter) throws ClientException {
        return closedAfterTest(SDK.newSimpleConsumerBuilder().setClientConfiguration(configure().build()).setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, filter)).setAwaitDuration(POLL).build());
    }

    /** Starts a push consumer, and returns the growing list of what its listener was given. */
    List<MessageView> push(String group, String topic, Predicate<MessageView> accept) throws ClientException {
        List<MessageView> received = new CopyOnWriteArrayList<>();
        closedAfterTest(SDK.newPushConsumerBuilder().setClientConfiguration(configure().build()).setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL)).setMessageListener(message -> {
                    boolean accepted = accept.test(message);
                    received.add(message);
                    return accepted ? ConsumeResult.SUCCESS : ConsumeResult.FAILURE;
                }).build());
        return received;
    }

    String typedTopic(String type, int queues) throws Exception {
        TopicConfig config = new TopicConfig(name(), queues, queues, PermName.PERM_READ | PermName.PERM_WRITE);
        config.setAttributes(Map.of("+message.type", type));
        return newTopic(config);
    }

    /** A group that tries a message three times, a tenth of a second apart. */
    String newGroup(Setup<SubscriptionGroupConfig> setup) throws Exception {
        SubscriptionGroupConfig config = new SubscriptionGroupConfig();
        config.setGroupName(name());
        config.setRetryMaxTimes(2);
        config.getGroupRetryPolicy().setCustomizedRetryPolicy(new CustomizedRetryPolicy(new long[] {100, 100, 100, 100, 100}));
        setup.apply(config);
        client().getMQClientAPIImpl().createSubscriptionGroup(brokerAddress(), config, PATIENCE.toMillis());
        return config.getGroupName();
    }

    /** Waits until the group has acknowledged everything in the topic's first queue. */
    void awaitAcknowledged(String group, String topic) throws Exception {
        String broker = brokerAddress();
        await("the group's offset").until(() -> {
            var progress = client().getMQClientAPIImpl().getConsumeStats(broker, group, topic, PATIENCE.toMillis()).getOffsetTable().get(queues(topic).getFirst());
            return progress != null && progress.getConsumerOffset() == progress.getBrokerOffset();
        });
    }
}
