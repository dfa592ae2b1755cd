//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk"
)

func TestRetentionDeduplicationAndARedriveSurviveAFailover(t *testing.T) {
	s := newSubnet(t)
	var nodes []*harness.Daemon
	for host := 1; host <= 3; host++ {
		nodes = append(nodes, s.start("serve", host, "mappedFileSizeCommitLog", smallSegment, "fileReservedTime", "200ms", "deleteWhen", farHour()))
	}
	nodes = masterFirst(t, nodes...)
	broker := harness.Dial(t, nodes[0].Broker)
	long, purged := topicWith(t, broker, 1, "+reserve.time=1"), topicWith(t, broker, 1, "+reserve.time=1")
	broker.Do(keyedRequest(long, "timer", "TIMER_DELAY_SEC", "600"))
	broker.Send(long, "kept")
	broker.Send(purged, "gone")
	for _, slave := range nodes[1:] { // it has to wait for its master to move the timer, which is no failure
		conn := harness.Dial(t, slave.Broker)
		harness.Await(t, "an old segment on the slave", func() bool {
			conn.Do(harness.Request(remoting.DeleteExpiredCommitLog))
			broker.NewGroup()
			return len(storeFiles(t, slave, "commitlog")) > 2
		})
		require.Equal(t, disk.PositionName(0), oldestSegment(t, slave))
	}
	outlive(t, broker)
	broker.Do(harness.Request(remoting.PurgeTopic, fields{"topic": purged}))
	for _, slave := range nodes[1:] {
		conn := harness.Dial(t, slave.Broker)
		harness.Await(t, "the slave's expiry", func() bool {
			conn.Do(harness.Request(remoting.DeleteExpiredCommitLog))
			return oldestSegment(t, slave) > disk.PositionName(0)
		})
		require.NotContains(t, slave.Logs(), "expiry failed")
	}

	topic, group := topicWith(t, broker, 1, "+dedup.window=1h,+reserve.time=1"), broker.NewGroup()
	for _, name := range []string{remoting.DLQPrefix + group, remoting.RetryPrefix + group} {
		broker.Do(harness.TopicRequest(name, 1, fields{"attributes": "+reserve.time=1"}))
	}
	bodies := deadLetters(broker, group, topic, 30)
	first := broker.Do(keyedRequest(topic, "once"))
	dlq(t, nodes[0], "redrive", group, "--rate", "20", "--detach")
	broker.AwaitOffset(remoting.RetryPrefix+group, 0, 0)
	nodes[0].Kill()

	_, status := awaitInSync(t, nodes[1], "broker-a", 2)
	broker = harness.Dial(t, status.Master)
	require.Equal(t, first.Int("queueOffset"), broker.Do(keyedRequest(topic, "once")).Int("queueOffset"))
	require.Equal(t, append(bodies, "once"), harness.Bodies(broker.ReadQueue(topic, 0)))
	require.Equal(t, []string{"kept"}, harness.Bodies(broker.ReadQueue(long, 0)))
	require.EqualValues(t, 1, firstOffset(broker, purged))
	harness.Await(t, "the redrive's end", func() bool { return redriveOf(broker, group).Left == 0 })
	require.Equal(t, bodies, harness.Bodies(broker.ReadQueue(remoting.RetryPrefix+group, 0)))
}
