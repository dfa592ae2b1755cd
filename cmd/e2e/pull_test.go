package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func sendTagged(broker *harness.Conn, topic string, tags ...string) {
	for _, tag := range tags {
		broker.Store(harness.SendRequest(topic, tag, harness.Properties("TAGS", tag)))
	}
}

func TestPullGetsNoMoreThanTheBrokersCount(t *testing.T) {
	t.Parallel()
	for want, settings := range map[int]harness.Settings{32: nil, 35: {"maxTransferCountOnMessageInMemory": "35"}} {
		broker := harness.Dial(t, harness.StartWith(t, settings).Broker)
		topic := broker.NewTopic(1)
		broker.Send(topic, slices.Repeat([]string{"m"}, 40)...)
		response := broker.Do(harness.PullRequest(topic, 0, fields{"maxMsgNums": 50}))
		require.Len(t, response.Records(), want)
		require.EqualValues(t, want, response.Int("nextBeginOffset"))
	}
}

func TestPullStatusesAndNextOffsets(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(2)
	sendTagged(broker, topic, "a", "b", "a", "c")
	empty := fields{"queueId": 1}

	for name, c := range map[string]struct {
		offset    int64
		fields    fields
		status    int32
		next, max int64
		bodies    []string
	}{
		"found":                   {1, nil, remoting.Success, 4, 4, []string{"b", "a", "c"}},
		"found up to the count":   {0, fields{"maxMsgNums": 2}, remoting.Success, 2, 4, []string{"a", "b"}},
		"found over the byte cap": {0, fields{"maxMsgBytes": 1}, remoting.Success, 1, 4, []string{"a"}},
		"some filtered out":       {0, fields{"subscription": "a"}, remoting.Success, 4, 4, []string{"a", "a"}},
		"either tag":              {0, fields{"subscription": " b ||c"}, remoting.Success, 4, 4, []string{"b", "c"}},
		"all filtered out":        {0, fields{"subscription": "z"}, remoting.PullRetryImmediately, 4, 4, nil},
		"at the end":              {4, nil, remoting.PullNotFound, 4, 4, nil},
		"past the end":            {9, nil, remoting.PullOffsetMoved, 4, 4, nil},
		"before the start":        {-1, nil, remoting.PullOffsetMoved, 0, 4, nil},
		"empty queue":             {0, empty, remoting.PullNotFound, 0, 0, nil},
		"past an empty queue":     {5, empty, remoting.PullOffsetMoved, 0, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			response := harness.Dial(t, d.Broker).Ask(harness.PullRequest(topic, c.offset, c.fields)).Expect(c.status)
			require.Equal(t, c.bodies, harness.Bodies(response.Records()))
			require.Equal(t, c.next, response.Int("nextBeginOffset"))
			require.Equal(t, c.max, response.Int("maxOffset"))
			require.Zero(t, response.Int("minOffset"))
			require.Zero(t, response.Int("suggestWhichBrokerId"))
		})
	}
	broker.Ask(harness.PullRequest(harness.Name(t), 0)).Expect(remoting.TopicNotExist)
	require.Error(t, broker.Ask(harness.PullRequest(topic, 0, fields{"queueId": 2})).Err())
}

func TestPullOfExpiredMessagesMovesToTheOldestLeft(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "64KiB", "maxStoreSize": "1MiB", "cleanFileForciblyEnable": "true"})
	broker := harness.Dial(t, d.Broker)
	topic, busy := broker.NewTopic(1), broker.NewTopic(1)
	broker.Send(topic, "expires", "this too")
	harness.Await(t, "the first segment to go", func() bool {
		broker.Ask(harness.SendRequest(busy, strings.Repeat("x", 32<<10)))
		return broker.Do(harness.Request(remoting.GetMinOffset, fields{"topic": topic, "queueId": 0})).Int("offset") == 2
	})

	response := broker.Ask(harness.PullRequest(topic, 0)).Expect(remoting.PullOffsetMoved)

	require.EqualValues(t, 2, response.Int("nextBeginOffset"))
	require.EqualValues(t, 2, response.Int("minOffset"))
	broker.Ask(harness.Request(remoting.QueryConsumerOffset,
		fields{"consumerGroup": broker.NewGroup(), "topic": topic, "queueId": 0})).Expect(remoting.QueryNotFound)
}

func TestHeldPullWakesOnlyForItsOwnMessages(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic := broker.NewTopic(2)
	first, second, otherQueue := wire.Hold(topic, 0), wire.Hold(topic, 0), wire.Hold(topic, 0, fields{"queueId": 1})

	broker.Send(topic, "wake up")

	for _, held := range []int32{first, second} {
		require.Equal(t, []string{"wake up"}, harness.Bodies(wire.Answer(held).Expect(remoting.Success).Records()))
	}
	broker.Store(harness.SendRequest(topic, "you too", fields{"queueId": 1}))
	require.Equal(t, []string{"you too"}, harness.Bodies(wire.Answer(otherQueue).Expect(remoting.Success).Records()))
}

func TestHeldPullEndsWhenItsTimeIsUp(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	const hold = 300 * time.Millisecond

	start := time.Now()
	response := broker.Ask(harness.PullRequest(topic, 0,
		fields{"sysFlag": harness.PullCarriesFilter | harness.PullMayBeHeld, "suspendTimeoutMillis": hold.Milliseconds()}))

	require.Zero(t, response.Expect(remoting.PullNotFound).Int("nextBeginOffset"))
	require.GreaterOrEqual(t, time.Since(start), hold-time.Millisecond)
}

func TestPullCommitsOnArrivalAndNotAgainOnWaking(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	broker.Send(topic, "a", "b")

	held := wire.Hold(topic, 2, fields{
		"consumerGroup": group, "commitOffset": 1, "sysFlag": harness.PullCommits | harness.PullMayBeHeld | harness.PullCarriesFilter,
	})
	harness.Await(t, "the pull's commit", func() bool { return broker.Committed(group, topic) == 1 })
	broker.Commit(group, topic, 2)
	broker.Send(topic, "c")

	wire.Answer(held).Expect(remoting.Success)
	require.EqualValues(t, 2, broker.Committed(group, topic))
}

func TestGoPullConsumerReadsFromAnOffset(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "a", "b", "c")
	c, err := rocketmq.NewPullConsumer(d.ConsumerOptions(harness.Name(t))...)
	require.NoError(t, err)
	require.NoError(t, c.Subscribe(topic, consumer.MessageSelector{}))
	require.NoError(t, c.Start())
	defer func() { require.NoError(t, c.Shutdown()) }()
	queues, err := c.GetTopicRouteInfo(topic)
	require.NoError(t, err)
	require.Len(t, queues, 1)

	result, err := c.PullFrom(t.Context(), queues[0], 1, 1)
	require.NoError(t, err)
	require.Equal(t, primitive.PullFound, result.Status)
	require.EqualValues(t, 2, result.NextBeginOffset)
	require.EqualValues(t, 3, result.MaxOffset)
	require.Equal(t, "b", string(primitive.DecodeMessage(result.GetBody())[0].Body))

	batch, err := c.Poll(t.Context(), harness.Patience)
	require.NoError(t, err)
	require.Equal(t, "a", string(batch.GetMsgList()[0].Body))
}
