package e2e

import (
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func startWithShortLevels(t *testing.T) (*harness.Daemon, *harness.Conn) {
	d := harness.StartWith(t, harness.Settings{"messageDelayLevel": "10ms 20ms 100ms 200ms"})
	return d, harness.Dial(t, d.Broker)
}

func sendBackRequest(group string, failed record.Record, level int, more ...fields) remoting.Command {
	return harness.Request(remoting.ConsumerSendBack, append(more, fields{"group": group, "offset": failed.Position(), "delayLevel": level})...)
}

func awaitRecord(broker *harness.Conn, topic string, offset int64) record.Record {
	broker.AwaitOffset(topic, 0, offset)
	return broker.ReadQueue(topic, 0)[offset]
}

func TestGoConsumerRetriesAndThenGivesUp(t *testing.T) {
	t.Parallel()
	d, broker := startWithShortLevels(t)
	topic, group := broker.NewTopic(1), harness.Name(t)
	sent := d.Producer().Send(harness.Message(topic, "poison"))
	c := d.Consumer(harness.Subscription{Topic: topic, Group: group, Handle: func(*primitive.MessageExt) consumer.ConsumeResult {
		return consumer.ConsumeRetryLater
	}}, consumer.WithMaxReconsumeTimes(2))

	for attempt, got := range c.Expect("poison", "poison", "poison") {
		require.EqualValues(t, attempt, got.ReconsumeTimes)
		require.Equal(t, []string{topic, sent.MsgID}, []string{got.Topic, got.MsgId})
	}
	require.EqualValues(t, 3, awaitRecord(broker, remoting.DLQPrefix+group, 0).ReconsumeTimes())
	require.EqualValues(t, 6, harness.Dial(t, d.Namesrv).Route(remoting.DLQPrefix + group).Queues[0].Perm)
}

func TestSendBackBacksOffUntilTheGroupsMaximum(t *testing.T) {
	t.Parallel()
	_, broker := startWithShortLevels(t)
	topic, group := broker.NewTopic(1), harness.Name(t)
	broker.Do(harness.JSONRequest(remoting.UpdateGroup, map[string]any{"groupName": group, "retryMaxTimes": 3}))
	id := broker.Store(harness.SendRequest(topic, "poison", harness.Properties("TAGS", "a"))).Field("msgId")
	failed := awaitRecord(broker, topic, 0)

	for attempt, want := range []struct {
		level  string
		millis int64
	}{{"3", 100}, {"4", 200}, {"4", 200}} {
		broker.Do(sendBackRequest(group, failed, 0))
		next := awaitRecord(broker, remoting.RetryPrefix+group, int64(attempt))
		require.GreaterOrEqual(t, next.StoreTime(), failed.StoreTime()+want.millis)
		for name, value := range map[string]string{"DELAY": want.level, "RETRY_TOPIC": topic, "ORIGIN_MESSAGE_ID": id, "TAGS": "a"} {
			require.Equal(t, value, string(next.Properties().Get(name)), name)
		}
		failed = next
	}
	broker.Do(sendBackRequest(group, failed, 0))
	require.EqualValues(t, 4, awaitRecord(broker, remoting.DLQPrefix+group, 0).ReconsumeTimes())
}

func TestSendBackKeepsAMessageWhosePropertiesAreFull(t *testing.T) {
	t.Parallel()
	_, broker := startWithShortLevels(t)
	topic, group, filler := broker.NewTopic(1), broker.NewGroup(), strings.Repeat("x", record.MaxPropertiesSize-72)
	broker.Store(harness.SendRequest(topic, "full", harness.Properties("a", filler)))
	failed := awaitRecord(broker, topic, 0)

	for prefix, level := range map[string]int{remoting.RetryPrefix: 1, remoting.DLQPrefix: -1} {
		broker.Do(sendBackRequest(group, failed, level))
		got := awaitRecord(broker, prefix+group, 0).Properties()
		require.Len(t, got.Get("a"), len(filler))
		require.LessOrEqual(t, len(got), record.MaxPropertiesSize)
	}
}

func TestSendBackTakesOnlyADeliveredMessage(t *testing.T) {
	t.Parallel()
	_, broker := startWithShortLevels(t)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	_, parked, err := record.ParseID(broker.Do(harness.SendRequest(topic, "parked", harness.Properties("TIMER_DELAY_SEC", "600"))).Field("msgId"))
	require.NoError(t, err)
	for _, position := range []int64{-1, parked, parked + 1, 1 << 60} {
		broker.Ask(harness.Request(remoting.ConsumerSendBack, fields{"group": group, "offset": position, "delayLevel": -1})).Expect(remoting.SystemError)
	}
}

func TestASendToARetryTopicIsDeadOnceOverTheMaximumOrOrderly(t *testing.T) {
	t.Parallel()
	_, broker := startWithShortLevels(t)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	resend := func(body string, times int) {
		broker.Do(harness.SendRequest(remoting.RetryPrefix+group, body, harness.Properties("DELAY", "1"),
			fields{"reconsumeTimes": times, "maxReconsumeTimes": 2, "queueId": 3}))
	}
	resend("at the maximum", 2)
	resend("over it", 3)
	broker.Do(harness.JSONRequest(remoting.LockQueues, map[string]any{
		"consumerGroup": group, "clientId": "c", "mqSet": []map[string]any{{"topic": topic, "brokerName": "broker-a", "queueId": 0}},
	}))
	resend("orderly", 1)

	require.Equal(t, []string{"over it", "orderly"}, harness.Bodies(broker.ReadQueue(remoting.DLQPrefix+group, 0)))
	require.Equal(t, "at the maximum", string(awaitRecord(broker, remoting.RetryPrefix+group, 0).Body()))
}
