import com.alibaba.fastjson2.JSON;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Does the jobs of clients.go with the Remoting client and the gRPC SDK. Its arguments are the name server and the gRPC endpoint. */
@SuppressWarnings("deprecation") // the Remoting client has no other lookup by key
public final class TimedClients {
    private static final int BATCH = 32;
    private static final Duration TIMEOUT = Duration.ofSeconds(30);
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final TransactionMQProducer remoting = new TransactionMQProducer("timed");
    private final String nameServer;
    private final ClientConfiguration grpc;

    public record Job(String Client, String Work, String Topic, String Group, String Tag, String SQL, int Open, int Size, long Millis, long Count) {}

    private record Outcome(long count, long refused, double seconds, double p99Millis) {}

    private interface Call {
        void make(int caller, long n) throws Exception;
    }

    private interface AsyncCall {
        CompletableFuture<?> start(long n) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        TimedClients clients = new TimedClients(args[0], args[1]);
        BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = jobs.readLine()) != null; ) {
            try {
                Outcome saw = clients.run(JSON.parseObject(line, Job.class));
                System.out.println("outcome " + saw.count + " " + saw.refused + " " + saw.seconds + " " + saw.p99Millis);
            } catch (Exception e) {
                System.out.println("failure " + e);
            }
        }
        System.exit(0);
    }

    private TimedClients(String nameServer, String endpoint) throws Exception {
        this.nameServer = nameServer;
        grpc = ClientConfiguration.newBuilder().setEndpoints(endpoint).setRequestTimeout(TIMEOUT).build();
        remoting.setNamesrvAddr(nameServer);
        remoting.setSendMsgTimeout((int) TIMEOUT.toMillis());
        remoting.setRetryTimesWhenSendFailed(0);
        remoting.setRetryTimesWhenSendAsyncFailed(0);
        remoting.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
                return LocalTransactionState.COMMIT_MESSAGE;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return LocalTransactionState.COMMIT_MESSAGE;
            }
        });
        remoting.start();
    }

    private Outcome run(Job job) throws Exception {
        if (job.Work.equals("consume")) {
            return job.Client.equals("gRPC") ? receive(job) : push(job);
        }
        return job.Client.equals("gRPC") ? callWithSdk(job) : callWithRemoting(job);
    }

    private Outcome callWithRemoting(Job job) throws Exception {
        return switch (job.Work) {
            case "send" -> repeat(job, 1, (_, n) -> accept(remoting.send(message(job, n))));
            case "batch" -> repeat(job, BATCH, (_, n) ->
                    accept(remoting.send(LongStream.range(n * BATCH, (n + 1) * BATCH).mapToObj(i -> message(job, i)).toList())));
            case "ordered" -> repeat(job, 1, (caller, n) -> accept(remoting.send(message(job, n), new SelectMessageQueueByHash(), caller)));
            case "transaction" -> repeat(job, 1, (_, n) -> accept(remoting.sendMessageInTransaction(message(job, n), null)));
            case "timer" -> repeat(job, 1, (_, n) -> {
                Message message = message(job, n);
                message.setDelayTimeMs(1000);
                accept(remoting.send(message));
            });
            case "lookup" -> repeat(job, 1, (_, _) -> {
                String key = key(ThreadLocalRandom.current().nextLong(job.Count));
                if (remoting.queryMessage(job.Topic, key, 32, 0, Long.MAX_VALUE).getMessageList().size() != 1) {
                    throw new IllegalStateException("not one message has the key " + key);
                }
            });
            case "async" -> keepInFlight(job, n -> {
                CompletableFuture<SendResult> sent = new CompletableFuture<>();
                remoting.send(message(job, n), new SendCallback() {
                    @Override
                    public void onSuccess(SendResult result) {
                        sent.complete(result);
                    }

                    @Override
                    public void onException(Throwable failure) {
                        sent.completeExceptionally(failure);
                    }
                });
                return sent.thenAccept(TimedClients::accept);
            });
            default -> throw new IllegalArgumentException(job.Work);
        };
    }

    private static void accept(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException(result.toString());
        }
    }

    private Outcome callWithSdk(Job job) throws Exception {
        try (Producer producer = SDK.newProducerBuilder().setClientConfiguration(grpc).setTopics(job.Topic).setMaxAttempts(1)
                .setTransactionChecker(_ -> TransactionResolution.COMMIT).build()) {
            return switch (job.Work) {
                case "send" -> repeat(job, 1, (_, n) -> producer.send(draft(job, n).build()));
                case "async" -> keepInFlight(job, n -> producer.sendAsync(draft(job, n).build()));
                case "ordered" -> repeat(job, 1, (caller, n) -> producer.send(draft(job, n).setMessageGroup("group" + caller).build()));
                case "timer" -> repeat(job, 1, (_, n) -> producer.send(draft(job, n).setDeliveryTimestamp(System.currentTimeMillis() + 1000).build()));
                case "transaction" -> repeat(job, 1, (_, n) -> {
                    Transaction transaction = producer.beginTransaction();
                    producer.send(draft(job, n).build(), transaction);
                    transaction.commit();
                });
                default -> throw new IllegalArgumentException(job.Work);
            };
        }
    }

    private Outcome push(Job job) throws Exception {
        Inbox inbox = new Inbox(job);
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(job.Group);
        consumer.setNamesrvAddr(nameServer);
        consumer.subscribe(job.Topic, job.SQL.isEmpty() ? MessageSelector.byTag(job.Tag) : MessageSelector.bySql(job.SQL));
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, _) -> {
            messages.forEach(message -> inbox.add(message.getKeys(), message.getTags()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        try {
            return inbox.await();
        } finally {
            consumer.shutdown();
        }
    }

    /** Eight threads of a simple consumer each receive, and then acknowledge all of that at once. */
    private Outcome receive(Job job) throws Exception {
        Inbox inbox = new Inbox(job);
        FilterExpression filter = job.SQL.isEmpty() ? new FilterExpression(job.Tag) : new FilterExpression(job.SQL, FilterExpressionType.SQL92);
        SimpleConsumer consumer = SDK.newSimpleConsumerBuilder().setClientConfiguration(grpc).setConsumerGroup(job.Group)
                .setSubscriptionExpressions(Map.of(job.Topic, filter)).setAwaitDuration(Duration.ofSeconds(5)).build();
        for (int i = 0; i < 8; i++) {
            threads.execute(() -> {
                try {
                    while (!inbox.done.isDone()) {
                        List<MessageView> messages = consumer.receive(BATCH, Duration.ofMinutes(10));
                        messages.stream().map(consumer::ackAsync).toList().forEach(CompletableFuture::join);
                        messages.forEach(message -> inbox.add(message.getKeys().toString(), message.getTag().orElse("")));
                    }
                } catch (Exception e) {
                    inbox.done.completeExceptionally(e);
                }
            });
        }
        try {
            return inbox.await();
        } finally {
            threads.submit(() -> { // closing waits for the open receives
                consumer.close();
                return null;
            });
        }
    }

    private static String key(long n) {
        return "订单-" + n;
    }

    private static Collection<String> keys(long n) {
        return List.of(key(n), "clé-" + ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE));
    }

    private static byte[] body(Job job) {
        byte[] body = new byte[job.Size / 2 + ThreadLocalRandom.current().nextInt(job.Size)];
        ThreadLocalRandom.current().nextBytes(body);
        return body;
    }

    private static Map<String, String> properties(long n) {
        Map<String, String> properties = new HashMap<>(Map.of("shard", String.valueOf(n % 4), "region", "华东"));
        for (int i = ThreadLocalRandom.current().nextInt(8); i > 0; i--) {
            properties.put("field" + i, Long.toHexString(ThreadLocalRandom.current().nextLong()));
        }
        return properties;
    }

    private static Message message(Job job, long n) {
        Message message = new Message(job.Topic, "t" + n % 4, body(job));
        message.setKeys(keys(n));
        properties(n).forEach(message::putUserProperty);
        return message;
    }

    private static MessageBuilder draft(Job job, long n) {
        MessageBuilder draft = SDK.newMessageBuilder().setTopic(job.Topic).setTag("t" + n % 4).setBody(body(job)).setKeys(keys(n).toArray(String[]::new));
        properties(n).forEach(draft::addProperty);
        return draft;
    }

    private Outcome repeat(Job job, int messagesEach, Call call) throws Exception {
        Tally tally = new Tally(job, messagesEach);
        AtomicLong next = new AtomicLong();
        List<Callable<Object>> callers = new ArrayList<>();
        for (int i = 0; i < job.Open; i++) {
            int caller = i;
            callers.add(Executors.callable(() -> {
                while (tally.hasTime()) {
                    long began = System.nanoTime();
                    try {
                        call.make(caller, next.getAndIncrement());
                        tally.note(began, null);
                    } catch (Exception e) {
                        tally.note(began, e);
                    }
                }
            }));
        }
        threads.invokeAll(callers);
        return tally.outcome();
    }

    private static Outcome keepInFlight(Job job, AsyncCall call) throws Exception {
        Tally tally = new Tally(job, 1);
        Semaphore slots = new Semaphore(job.Open);
        for (long n = 0; tally.hasTime(); n++) {
            slots.acquire();
            long began = System.nanoTime();
            call.start(n).whenComplete((_, failure) -> {
                tally.note(began, failure);
                slots.release();
            });
        }
        slots.acquire(job.Open);
        return tally.outcome();
    }

    /** The calls of one job. It fails only if every call does. */
    private static final class Tally {
        private final long start = System.nanoTime();
        private final LongStream.Builder took = LongStream.builder();
        private final Job job;
        private final long messagesEach;
        private long refused;
        private Throwable lastFailure;

        Tally(Job job, int messagesEach) {
            this.job = job;
            this.messagesEach = messagesEach;
        }

        boolean hasTime() {
            return System.nanoTime() - start < job.Millis * 1_000_000;
        }

        synchronized void note(long began, Throwable failure) {
            if (failure == null) {
                took.add(System.nanoTime() - began);
            } else {
                refused += messagesEach;
                lastFailure = failure;
            }
        }

        synchronized Outcome outcome() {
            double seconds = (System.nanoTime() - start) / 1e9;
            long[] sorted = took.build().sorted().toArray();
            if (sorted.length == 0) {
                throw new IllegalStateException(lastFailure);
            }
            return new Outcome(sorted.length * messagesEach, refused, seconds, sorted[(int) (sorted.length * 0.99)] / 1e6);
        }
    }

    /** Times from the first message to the last, and counts each key once. */
    private static final class Inbox {
        final CompletableFuture<Outcome> done = new CompletableFuture<>();
        private final Set<String> seen = new HashSet<>();
        private final Job job;
        private long first;

        Inbox(Job job) {
            this.job = job;
        }

        synchronized void add(String keys, String tag) {
            if (seen.isEmpty()) {
                first = System.nanoTime();
            }
            if (!job.Tag.equals("*") && !tag.equals("t0")) {
                done.completeExceptionally(new IllegalStateException("a message passed a filter that it does not match"));
            } else if (seen.add(keys) && seen.size() == job.Count) {
                done.complete(new Outcome(seen.size(), 0, (System.nanoTime() - first) / 1e9, 0));
            }
        }

        Outcome await() throws Exception {
            return done.orTimeout(2 * TIMEOUT.toSeconds(), TimeUnit.SECONDS).get();
        }
    }
}
