package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const smallSegment = "65536"

// farHour is a deleteWhen under which only a request expires anything.
func farHour() string { return fmt.Sprintf("%02d", (time.Now().Hour()+12)%24) }

func oldestSegment(t *testing.T, d *harness.Daemon) string {
	return filepath.Base(storeFiles(t, d, "commitlog")[0])
}

// outlive fills the log, and has all that it held before expire.
func outlive(t *testing.T, broker *harness.Conn) {
	t.Helper()
	filler := broker.NewTopic(1)
	for range 4 {
		broker.Send(filler, strings.Repeat("x", 60<<10))
	}
	harness.Await(t, "expiry", func() bool {
		broker.Do(harness.Request(remoting.DeleteExpiredCommitLog))
		return firstOffset(broker, filler) >= 2
	})
}

func TestSmallTopicKeptLongHoldsNoSegmentBack(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": smallSegment, "fileReservedTime": "200ms", "deleteWhen": farHour()})
	broker := harness.Dial(t, d.Broker)
	topic, group := topicWith(t, broker, 1, "+reserve.time=365d"), broker.NewGroup()
	broker.Do(keyedRequest(topic, "timer", "TIMER_DELAY_SEC", "600"))
	var bodies []string
	var times []int64
	for round := range 3 {
		bodies = append(bodies, fmt.Sprint("audit-", round))
		broker.Do(keyedRequest(topic, bodies[round], "TAGS", bodies[round]))
		times = append(times, broker.ReadQueue(topic, 0)[round].StoreTime())
		before := oldestSegment(t, d)
		outlive(t, broker)
		require.Greater(t, oldestSegment(t, d), before)
		d.Restart()
		broker = harness.Dial(t, d.Broker)
	}

	kept := broker.ReadQueue(topic, 0)
	require.Equal(t, bodies, harness.Bodies(kept))
	for i, m := range kept {
		require.Equal(t, []int64{int64(i), times[i]}, []int64{m.QueueOffset(), m.StoreTime()})
		require.Equal(t, []record.Record{m}, broker.Do(harness.KeyRequest(topic, bodies[i], fields{"_UNIQUE_KEY_QUERY": true, "endTimestamp": times[i]})).Records())
		require.Equal(t, []record.Record{m}, broker.Do(harness.PullRequest(topic, 0, fields{"subscription": bodies[i]})).Records())
	}
	require.EqualValues(t, 1, broker.Do(harness.Request(remoting.SearchOffsetByTimestamp, fields{"topic": topic, "queueId": 0, "timestamp": times[1]})).Int("offset"))
	broker.Do(sendBackRequest(group, kept[0], -1))
	p := &popper{broker, t, d.Broker, group, topic}
	p.expect(p.pop(), bodies...)

	broker.Do(harness.TopicRequest(topic, 1, fields{"attributes": "-reserve.time"}))
	harness.Await(t, "the broker's time to count again", func() bool { return firstOffset(broker, topic) == 3 })
	d.Stop()
	require.Zero(t, harness.Run(t, "store", "verify", d.Options.Store).Status)
}

func TestLargeTopicKeptLongIsNotCopied(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": smallSegment, "fileReservedTime": "0", "deleteWhen": farHour()})
	broker := harness.Dial(t, d.Broker)
	topic := topicWith(t, broker, 1, "+reserve.time=1")
	for range 3 {
		broker.Send(topic, strings.Repeat("x", 40<<10))
	}
	before := broker.ReadQueue(topic, 0)
	broker.Do(harness.Request(remoting.DeleteExpiredCommitLog))
	require.Equal(t, before, broker.ReadQueue(topic, 0))

	outlive(t, broker)
	after := broker.ReadQueue(topic, 0)
	require.Equal(t, harness.Bodies(before), harness.Bodies(after))
	require.Greater(t, after[0].Position(), before[2].Position())
}

func TestTopicKeptBrieflyLosesOnlyItsOldMessages(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	brief, usual := topicWith(t, broker, 1, "+reserve.time=1s"), broker.NewTopic(1)
	broker.Send(usual, "stays")
	broker.Send(brief, "goes")
	harness.Await(t, "the trim", func() bool { return firstOffset(broker, brief) == 1 })
	broker.Do(harness.TopicRequest(brief, 1, fields{"attributes": "+reserve.time=-1"}))
	broker.Send(brief, "new")
	d.Restart()

	broker = harness.Dial(t, d.Broker)
	require.EqualValues(t, 1, broker.Ask(harness.PullRequest(brief, 0)).Expect(remoting.PullOffsetMoved).Int("nextBeginOffset"))
	require.Equal(t, []string{"new"}, harness.Bodies(broker.Do(harness.PullRequest(brief, 1)).Records()))
	require.Equal(t, []string{"stays"}, harness.Bodies(broker.ReadQueue(usual, 0)))
}

func TestPurgedMessagesAreGoneForEveryReader(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	p := newPopper(t, d, 1)
	p.Do(keyedRequest(p.topic, "old", "KEYS", "order"))
	old := p.ReadQueue(p.topic, 0)[0]
	p.expect(p.pop(fields{"invisibleTime": 1}), "old")

	require.Zero(t, p.Do(harness.Request(remoting.PurgeTopic, fields{"topic": p.topic, "before": old.StoreTime()})).Int("purged"))
	sh := shell{t, d.Namesrv}
	sh.fails("add --yes", "topic", "purge", p.topic)
	require.Contains(t, sh.run("topic", "purge", p.topic, "--yes", "--before", "earliest"), "Purged 0 messages")
	require.Contains(t, sh.run("topic", "purge", p.topic, "--yes"), "Purged 1 message from")
	p.Do(keyedRequest(p.topic, "new", "KEYS", "order"))
	d.Restart()

	p.Conn = harness.Dial(t, d.Broker)
	p.expect(p.pop(), "new")
	require.EqualValues(t, 1, firstOffset(p.Conn, p.topic))
	require.Equal(t, []string{"new"}, harness.Bodies(p.Do(harness.KeyRequest(p.topic, "order")).Records()))
	p.Ask(harness.Request(remoting.ViewMessageByID, fields{"offset": old.Position()})).Expect(remoting.SystemError)
}

func TestSizeCapSparesASmallTopicKeptLongButNotALargeOne(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": smallSegment, "maxStoreSize": "256KiB"})
	broker := harness.Dial(t, d.Broker)
	long := topicWith(t, broker, 1, "+reserve.time=365d")
	broker.Send(long, "audit")
	flood := func(topic string) {
		for range 8 {
			broker.Send(topic, strings.Repeat("x", 50<<10))
		}
	}
	usual := broker.NewTopic(1)
	flood(usual)
	harness.Await(t, "the cap", func() bool { return firstOffset(broker, usual) > 1 })
	require.Equal(t, []string{"audit"}, harness.Bodies(broker.ReadQueue(long, 0)))
	flood(long)
	harness.Await(t, "the warning", func() bool { return strings.Contains(d.Logs(), "before their topics' reserve.time") })
}
