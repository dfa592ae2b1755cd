package e2e

import (
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func resetToStart(group, topic string) remoting.Command {
	return harness.Request(remoting.ResetOffset, harness.Fields{"group": group, "topic": topic, "timestamp": 0, "isForce": true})
}

func TestResetOutlivesACrashAndStaleCommits(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	conn := harness.Dial(t, d.Broker)
	topic, group := conn.NewTopic(1), conn.NewGroup()
	conn.Send(topic, "a", "b")
	conn.Commit(group, topic, 2)
	require.Equal(t, `{"offsetTable":{{"brokerName":"broker-a","queueId":0,"topic":"`+topic+`"}:0}}`, string(conn.Do(resetToStart(group, topic)).Body))

	d.Restart()
	conn = harness.Dial(t, d.Broker)
	conn.Commit(group, topic, 2)
	require.Zero(t, conn.Committed(group, topic))
	stale := harness.PullRequest(topic, 2, harness.Fields{"consumerGroup": group})
	require.Zero(t, conn.Ask(stale).Expect(remoting.PullOffsetMoved).Int("nextBeginOffset"))
	conn.Ask(stale).Expect(remoting.PullNotFound)
	conn.Commit(group, topic, 1)
	require.EqualValues(t, 1, conn.Committed(group, topic))
}

func TestGroupResetWhileOfflineStartsThere(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	conn := harness.Dial(t, d.Broker)
	topic, group := conn.NewTopic(1), conn.NewGroup()
	conn.Send(topic, "a", "b", "c")
	conn.Commit(group, topic, 3)
	conn.Do(harness.Request(remoting.ResetOffset, harness.Fields{"group": group, "topic": topic, "timestamp": -1, "queueId": 0, "offset": 1}))
	d.Consumer(harness.Subscription{Topic: topic, Group: group}).Expect("b", "c")
}

func TestRunningGoConsumersFollowAReset(t *testing.T) {
	t.Parallel()
	for name, model := range map[string]consumer.MessageModel{"clustering": consumer.Clustering, "broadcasting": consumer.BroadCasting} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := harness.Start(t)
			conn := harness.Dial(t, d.Broker)
			topic, group := conn.NewTopic(1), conn.NewGroup()
			conn.Send(topic, "a", "b")
			c := d.Consumer(harness.Subscription{Topic: topic, Group: group},
				consumer.WithConsumerModel(model), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
			c.Expect("a", "b")
			conn.Do(resetToStart(group, topic))
			// The client itself sleeps 10 s first.
			require.Eventually(t, func() bool { return len(c.Bodies()) >= 4 }, 3*harness.Patience, 20*time.Millisecond)
			c.Expect("a", "b", "a", "b")
		})
	}
}
