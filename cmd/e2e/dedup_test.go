package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func topicWith(t *testing.T, broker *harness.Conn, queues int, attributes string) string {
	topic := harness.Name(t)
	broker.Do(harness.TopicRequest(topic, queues, fields{"attributes": attributes}))
	return topic
}

// keyedRequest sends a message that has its unique key for a body.
func keyedRequest(topic, key string, properties ...string) remoting.Command {
	return harness.SendRequest(topic, key, harness.Properties(append(properties, "UNIQ_KEY", key)...))
}

func TestRetriesOfEveryKindOfSendGetTheFirstResult(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic := topicWith(t, broker, 2, "+dedup.window=1h")
	sends := []remoting.Command{
		keyedRequest(topic, "plain"), keyedRequest(topic, "soon", "TIMER_DELAY_MS", "50"),
		keyedRequest(topic, "late", "TIMER_DELAY_SEC", "600"), halfRequest(topic, "shop", "half"),
	}
	var first []harness.Response
	for _, send := range sends {
		first = append(first, broker.Do(send))
		send.Fields["queueId"] = "1" // a client retries at another queue
	}
	retryAll := func() {
		t.Helper()
		for i, send := range sends {
			require.Equal(t, first[i].Fields.Map(), broker.Do(send).Fields.Map())
		}
	}
	retryAll()
	broker.AwaitOffset(topic, 0, 1)
	broker.Do(storedHalf(t, first[3], "shop").end(outcomeCommit))
	for _, end := range []func(){d.Kill, d.Stop} { // the index is replayed, and then read from its file
		end()
		d.Restart()
		broker = harness.Dial(t, d.Broker)
		retryAll()
	}
	require.ElementsMatch(t, []string{"plain", "soon", "half"}, harness.Bodies(broker.ReadQueue(topic, 0)))
	require.Zero(t, broker.End(topic, 1))

	for _, other := range []string{broker.NewTopic(1), topicWith(t, broker, 1, "+dedup.window=1h")} {
		broker.Do(keyedRequest(other, "plain"))
		require.EqualValues(t, 1, broker.End(other, 0))
	}
}

func TestRetriesInFlightAreStoredOnceAndInOrder(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic := topicWith(t, broker, 1, "+dedup.window=1h")
	wires := []*harness.Wire{harness.DialWire(t, d.Broker), harness.DialWire(t, d.Broker)}
	type posted struct {
		wire   *harness.Wire
		opaque int32
		offset int64
	}
	var keys []string
	var all []posted
	for i := range int64(200) {
		keys = append(keys, fmt.Sprint("key-", i))
		for _, wire := range append(wires, wires[0]) {
			all = append(all, posted{wire, wire.Post(keyedRequest(topic, keys[i])), i})
		}
	}
	for _, p := range all {
		require.Equal(t, p.offset, p.wire.Answer(p.opaque).Expect(remoting.Success).Int("queueOffset"))
	}
	require.Equal(t, keys, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestBatchIsDeduplicatedByMessage(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic, producer := topicWith(t, broker, 1, "+dedup.window=1h"), d.Producer()
	send := func(keys ...string) []string {
		var batch []*primitive.Message
		for _, key := range keys {
			batch = append(batch, harness.Message(topic, key))
			if key != "keyless" {
				batch[len(batch)-1].WithProperty("UNIQ_KEY", key)
			}
		}
		return strings.Split(producer.Send(batch...).OffsetMsgID, ",")
	}
	first := send("a", "b")
	require.Equal(t, first, send("a", "b"))
	require.Equal(t, first[1], send("keyless", "b", "c", "c", "keyless")[1])
	require.Equal(t, []string{"a", "b", "keyless", "c", "keyless"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestReusedMessageWithANewBodyIsNoRetry(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker, producer := harness.Dial(t, d.Broker), d.Producer()
	topic := topicWith(t, broker, 1, "+dedup.window=1h")
	message := harness.Message(topic, "")
	for _, body := range []string{"a", "b", "a", "b"} {
		message.Body = []byte(body)
		producer.Send(message)
	}
	require.Equal(t, []string{"a", "b"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestKeyIsStoredAgainAfterItsWindow(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, nil).Broker)
	topic := topicWith(t, broker, 1, "+dedup.window=1s")
	harness.Await(t, "the window's end", func() bool { return broker.Do(keyedRequest(topic, "a")).Int("queueOffset") == 1 })
	stored := broker.ReadQueue(topic, 0)
	require.GreaterOrEqual(t, stored[1].StoreTime()-stored[0].StoreTime(), int64(1000))

	for _, bad := range [][2]string{{topic, "+dedup.window=5"}, {topic, "+dedup.window=25h"}, {"%RETRY%g", "+dedup.window=1m"}, {topic, "+reserve.time=-2"}} {
		broker.Ask(harness.TopicRequest(bad[0], 1, fields{"attributes": bad[1]})).Expect(remoting.InvalidParameter)
	}
}

func TestRetriesAreStoredOnceWhateverCrashesUnderThem(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"enableFaultInjection": "true"})
	broker := harness.Dial(t, d.Broker)
	topic := topicWith(t, broker, 1, "+dedup.window=1h")
	keys := []string{"first"}
	broker.Do(keyedRequest(topic, "first"))
	for _, victim := range []string{"topic/" + topic, "commitlog", "dispatch", "the process"} {
		wire, from := harness.DialWire(t, d.Broker), len(keys)
		before := statusOf(broker, victim).Restarts
		var crashing int32
		for i := range 100 {
			keys = append(keys, fmt.Sprint(victim, i))
			if wire.Post(keyedRequest(topic, keys[from+i])); i == 50 && victim != "the process" {
				crashing = wire.Post(harness.Request(remoting.CrashActor, fields{"name": victim}))
			}
		}
		if victim == "the process" {
			d.Restart()
			broker = harness.Dial(t, d.Broker)
		}
		for _, key := range keys[from:] {
			harness.Await(t, "a retry to succeed", func() bool { return broker.Ask(keyedRequest(topic, key)).Code == remoting.Success })
		}
		if victim != "the process" {
			wire.Answer(crashing).Expect(remoting.Success)
			awaitRestart(t, broker, victim, before)
		}
	}
	broker.AwaitOffset(topic, 0, int64(len(keys)-1))
	require.ElementsMatch(t, keys, harness.Bodies(broker.ReadQueue(topic, 0)))
}
