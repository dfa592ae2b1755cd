package e2e

import (
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// sendSpaced stores bodies with store times at least 2 ms apart, and returns those times.
func sendSpaced(broker *harness.Conn, topic string, bodies ...string) (times []int64) {
	for _, body := range bodies {
		broker.Store(harness.SendRequest(topic, body, harness.Properties("KEYS", "spaced")))
		time.Sleep(3 * time.Millisecond)
	}
	for _, r := range broker.ReadQueue(topic, 0) {
		times = append(times, r.StoreTime())
	}
	return times
}

func TestOffsetsByTimeAndQueueBounds(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(2)
	times := sendSpaced(broker, topic, "a", "b", "c")
	queue := fields{"topic": topic, "queueId": 0}

	for name, c := range map[string]struct {
		code   int32
		fields fields
		want   int64
	}{
		"min":                  {remoting.GetMinOffset, nil, 0},
		"max":                  {remoting.GetMaxOffset, nil, 3},
		"max of an empty one":  {remoting.GetMaxOffset, fields{"queueId": 1}, 0},
		"before the first":     {remoting.SearchOffsetByTimestamp, fields{"timestamp": 1}, 0},
		"at a message":         {remoting.SearchOffsetByTimestamp, fields{"timestamp": times[1]}, 1},
		"between messages":     {remoting.SearchOffsetByTimestamp, fields{"timestamp": times[1] + 1}, 2},
		"between, upper bound": {remoting.SearchOffsetByTimestamp, fields{"timestamp": times[1] + 1, "boundaryType": "UPPER"}, 1},
		"after the last":       {remoting.SearchOffsetByTimestamp, fields{"timestamp": times[2] + 1}, 3},
		"in an empty queue":    {remoting.SearchOffsetByTimestamp, fields{"timestamp": times[1], "queueId": 1}, 0},
	} {
		assert.Equal(t, c.want, broker.Do(harness.Request(c.code, queue, c.fields)).Int("offset"), name)
	}
	require.Equal(t, times[0], broker.Do(harness.Request(remoting.GetEarliestStoreTime, queue)).Int("timestamp"))
}

func TestCommittedOffsetsMayMoveBackwards(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic, group, other := broker.NewTopic(1), broker.NewGroup(), broker.NewGroup()
	broker.Send(topic, "a", "b", "c")

	for _, offset := range []int64{3, 1} {
		broker.Commit(group, topic, offset)
		require.Equal(t, offset, broker.Committed(group, topic))
	}
	require.EqualValues(t, -1, broker.Committed(other, topic))
	broker.Ask(harness.Request(remoting.UpdateConsumerOffset,
		fields{"consumerGroup": group, "topic": harness.Name(t), "queueId": 0, "commitOffset": 1})).Expect(remoting.TopicNotExist)
}

func TestWhereANewGroupStarts(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	query := func(from string) harness.Response {
		member := harness.Member{ClientID: "client", Group: harness.Name(t), Topic: topic, From: from}
		broker.Do(member.Heartbeat())
		return broker.Ask(harness.Request(remoting.QueryConsumerOffset, fields{"consumerGroup": member.Group, "topic": topic, "queueId": 0}))
	}

	// After "not found" the client would ask for the end, and skip a message that landed in between.
	require.Zero(t, query("CONSUME_FROM_LAST_OFFSET").Expect(remoting.Success).Int("offset"), "an empty queue")
	broker.Send(topic, "young")
	require.Zero(t, query("CONSUME_FROM_LAST_OFFSET").Expect(remoting.Success).Int("offset"), "a young queue")
	query("CONSUME_FROM_TIMESTAMP").Expect(remoting.QueryNotFound)
}

func TestGoConsumerStartsFromATime(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "old")
	from := time.Now().Truncate(time.Second).Add(time.Second) // the client takes whole seconds
	time.Sleep(time.Until(from))
	broker.Send(topic, "new")

	d.Consumer(harness.Subscription{Topic: topic},
		consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp), consumer.WithConsumeTimestamp(from.UTC().Format("20060102150405")),
	).Expect("new")
}

func TestResetEndsAHeldPullAtOnce(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	times := sendSpaced(broker, topic, "a", "b", "c")
	broker.Commit(group, topic, 3)
	asGroup := fields{"consumerGroup": group}
	held := wire.Hold(topic, 3, asGroup)

	reset := broker.Do(harness.Request(remoting.ResetOffset, fields{"topic": topic, "group": group, "timestamp": times[1], "isForce": true}))

	require.Regexp(t, `^\{"offsetTable":\{\{"brokerName":"[^"]+","queueId":0,"topic":"`+topic+`"\}:1\}\}$`, string(reset.Body))
	require.EqualValues(t, 1, wire.Answer(held).Expect(remoting.PullOffsetMoved).Int("nextBeginOffset"))
	require.Equal(t, []string{"b", "c"}, harness.Bodies(broker.Do(harness.PullRequest(topic, 1, asGroup)).Records()))
}
