package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// leeway is for a few requests that must beat a timer, even if the machine pauses for three seconds.
const leeway = 4 * time.Second

func deliverAt(due time.Time) fields {
	return harness.Properties("TIMER_DELIVER_MS", strconv.FormatInt(due.UnixMilli(), 10))
}

func TestGoClientDelaysByLevel(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic, p, start := harness.Dial(t, d.Broker).NewTopic(1), d.Producer(), time.Now()
	p.Send(harness.Message(topic, "later").WithDelayTimeLevel(1))

	got := d.Consumer(harness.Subscription{Topic: topic}).Expect("later")[0]
	require.GreaterOrEqual(t, got.StoreTimestamp, start.Add(time.Second).UnixMilli())
	require.Equal(t, "1", got.GetProperty("DELAY"))
}

func TestTimersFireInOrderOfDueTimeAndAfterAKill(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic, largest := broker.NewTopic(2), strings.Repeat("x", 4<<20)
	inQueue1, due := fields{"queueId": 1}, time.Now().Add(leeway+time.Second) // the largest takes a while
	broker.Do(harness.SendRequest(topic, "in 399 days", deliverAt(due.Add(399*24*time.Hour)), inQueue1))
	broker.Do(harness.SendRequest(topic, "last", deliverAt(due.Add(time.Millisecond)), inQueue1))
	broker.Do(harness.SendRequest(topic, largest, deliverAt(due), inQueue1))
	require.EqualValues(t, 1, broker.Do(harness.SendRequest(topic, "tied", deliverAt(due), inQueue1)).Int("queueId"))

	d.Restart()

	broker = harness.Dial(t, d.Broker)
	broker.AwaitOffset(topic, 1, 2)
	got := broker.ReadQueue(topic, 1)
	require.True(t, slices.Equal([]string{largest, "tied", "last"}, harness.Bodies(got)), "%d messages", len(got))
	require.GreaterOrEqual(t, got[0].StoreTime(), due.UnixMilli())
}

func TestATimerBeyondTheLimitIsRefusedAndAPastOneDelivered(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, harness.Settings{"timerMaxDelaySec": "60"}).Broker)
	topic := broker.NewTopic(1)
	refusal := broker.Ask(harness.SendRequest(topic, "far", harness.Properties("TIMER_DELAY_SEC", "61"))).Expect(remoting.MessageIllegal)
	require.Contains(t, string(refusal.Remark), "timerMaxDelaySec")
	broker.Do(harness.SendRequest(topic, "past", deliverAt(time.Now().Add(-time.Hour))))
	require.Equal(t, []string{"past"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestEachMessageOfABatchHasItsOwnDelay(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker, start := harness.Dial(t, d.Broker), time.Now()
	topic := broker.NewTopic(1)
	d.Producer().Send(harness.Message(topic, "later").WithDelayTimeLevel(1), harness.Message(topic, "now"))

	broker.AwaitOffset(topic, 0, 1)
	got := broker.ReadQueue(topic, 0)
	require.Equal(t, []string{"now", "later"}, harness.Bodies(got))
	require.GreaterOrEqual(t, got[1].StoreTime(), start.Add(time.Second).UnixMilli())
}

func TestABatchThatItsHeaderHoldsBackIsRefused(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic, items := broker.NewTopic(1), string(record.BatchItem{Body: []byte("item")}.Append(nil))
	batch := func(name, value string) remoting.Command {
		return harness.SendRequest(topic, items, fields{"batch": true}, harness.Properties(name, value))
	}
	for name, value := range map[string]string{"DELAY": "1", "TIMER_DELAY_SEC": "60", "TRAN_MSG": "true"} {
		require.Contains(t, string(broker.Ask(batch(name, value)).Expect(remoting.MessageIllegal).Remark), "batch")
	}
	require.Zero(t, broker.Store(batch("DELAY", "0")).Int("queueOffset"))
}

func TestRecallSucceedsOnlyForAPendingTimer(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, nil).Broker)
	topic, other, due := broker.NewTopic(1), broker.NewTopic(1), time.Now().Add(leeway)
	recall := func(topic, handle string) harness.Response {
		return broker.Ask(harness.Request(remoting.RecallMessage, fields{"topic": topic, "recallHandle": handle}))
	}
	send := harness.SendRequest(topic, "recalled", harness.Properties("TIMER_DELIVER_MS", fmt.Sprint(due.UnixMilli()), record.PropertyUniqKey, "K1"))
	broker.Do(send) // a producer's retry stores it twice
	recalled, kept := broker.Do(send).Field("recallHandle"), broker.Do(harness.SendRequest(topic, "kept", deliverAt(due))).Field("recallHandle")
	handleOf := func(key string) string {
		return base64.URLEncoding.EncodeToString(fmt.Appendf(nil, "v1 %s broker-a %d %s", topic, due.UnixMilli(), key))
	}
	require.Equal(t, handleOf("K1"), recalled)

	for range 2 {
		require.Equal(t, "K1", recall(topic, recalled).Expect(remoting.Success).Field("msgId"))
	}
	recall(topic, handleOf("K2")).Expect(remoting.IllegalOperation)
	recall(topic, "junk").Expect(remoting.IllegalOperation)
	recall(other, kept).Expect(remoting.IllegalOperation)

	broker.AwaitOffset(topic, 0, 0)
	require.Equal(t, []string{"kept"}, harness.Bodies(broker.ReadQueue(topic, 0)))
	recall(topic, kept).Expect(remoting.IllegalOperation)
}

func TestARecreatedTopicInheritsNoTimers(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, nil).Broker)
	topic, inASecond := broker.NewTopic(1), harness.Properties("TIMER_DELAY_SEC", "1")
	broker.Do(harness.SendRequest(topic, "old", inASecond))
	broker.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": topic}))
	broker.Do(harness.TopicRequest(topic, 1))
	broker.Do(harness.SendRequest(topic, "new", inASecond))

	broker.AwaitOffset(topic, 0, 0)
	require.Equal(t, []string{"new"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}
