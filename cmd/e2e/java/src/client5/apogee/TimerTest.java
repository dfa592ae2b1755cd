package apogee;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class TimerTest extends EndToEnd {
    @Test
    void eachWayToSetATimerHoldsItsMessageBack() throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        long due = System.currentTimeMillis() + 1000;
        Message seconds = message(topic, "seconds");
        seconds.setDelayTimeSec(1);
        Message millis = message(topic, "millis");
        millis.setDelayTimeMs(1000);
        Message at = message(topic, "at");
        at.setDeliverTimeMs(due);

        for (Message message : new Message[] {seconds, millis, at}) {
            stored(producer.send(message));
        }

        for (MessageExt got : consume(topic).expect("seconds", "millis", "at")) {
            assertTrue(got.getStoreTimestamp() >= due, body(got));
        }
    }

    @Test
    void recalledTimerNeverFires() throws Exception {
        String topic = newTopic(1);
        DefaultMQProducer producer = producer();
        Message recalled = message(topic, "recalled");
        recalled.setDelayTimeSec(4);
        Message kept = message(topic, "kept");
        kept.setDelayTimeSec(4);
        SendResult sent = stored(producer.send(recalled));

        assertEquals(sent.getMsgId(), producer.recallMessage(topic, sent.getRecallHandle()));

        String tooLate = stored(producer.send(kept)).getRecallHandle();
        consume(topic).expect("kept");
        assertEquals(604, assertThrows(MQBrokerException.class, () -> producer.recallMessage(topic, tooLate)).getResponseCode());
    }
}
