import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Producers and push consumers with default settings. Each prints its name whenever it has sent or received. */
public class Clients {
    /** Takes the name servers, the topics to send to and to consume, the pairs to start, and the milliseconds between them. */
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < Integer.parseInt(args[3]); i++) {
            consume(args[0], args[2], i);
            produce(args[0], args[1], i);
            Thread.sleep(Long.parseLong(args[4]));
        }
    }

    static void consume(String nameServers, String topic, int number) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("java-consumer-" + number);
        consumer.setNamesrvAddr(nameServers);
        consumer.setInstanceName(consumer.getConsumerGroup());
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (_, _) -> {
            System.out.println("Java consumer " + number);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
    }

    static void produce(String nameServers, String topic, int number) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("java-producer-" + number);
        producer.setNamesrvAddr(nameServers);
        producer.setInstanceName(producer.getProducerGroup());
        producer.start();
        new Thread(() -> {
            while (true) {
                try {
                    Thread.sleep(50);
                    producer.send(new Message(topic, "x".getBytes(StandardCharsets.UTF_8)));
                    System.out.println("Java producer " + number);
                } catch (Exception _) {
                    System.out.println("failed Java producer");
                }
            }
        }).start();
    }
}
