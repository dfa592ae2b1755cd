package e2e

import (
	"math"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func lookUp(broker *harness.Conn, topic, key string, more ...fields) []string {
	response := broker.Ask(harness.KeyRequest(topic, key, more...))
	if response.Code == remoting.QueryNotFound {
		return nil
	}
	response.Expect(remoting.Success).Int("indexLastUpdateTimestamp")
	response.Int("indexLastUpdatePhyoffset")
	return harness.Bodies(response.Records())
}

// "Aa" and "BB" have the same Java hash, and so do any two names that differ only in them.
func TestLookupByKeyFindsExactMatchesOnly(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, name := harness.Dial(t, d.Broker), harness.Name(t)
	topic, twin, p := name+"Aa", name+"BB", d.Producer()
	for body, keys := range map[string][]string{"1": {"Aa"}, "2": {"BB"}, "3": {"Aa", "订单", "Aa"}, "4": {"AaAa"}} {
		p.Send(harness.Message(topic, body).WithKeys(keys))
	}
	p.Send(harness.Message(twin, "5").WithKeys([]string{"Aa"}))
	p.Send(harness.Message(topic, "6").WithKeys([]string{"batched"}), harness.Message(topic, "7").WithKeys([]string{"BB"}))
	harness.Await(t, "the last message", func() bool { return len(lookUp(broker, topic, "BB")) >= 2 })

	for key, want := range map[string][]string{"Aa": {"1", "3"}, "BB": {"2", "7"}, "订单": {"3"}, "batched": {"6"}, "A": nil, "BBBB": nil} {
		assert.ElementsMatch(t, want, lookUp(broker, topic, key), "key %s", key)
	}
	require.Equal(t, []string{"5"}, lookUp(broker, twin, "Aa"))
}

func TestLookupByUniqueKeyFindsExactMatchesOnly(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	broker.Store(harness.SendRequest(topic, "sent", harness.Properties("UNIQ_KEY", "Aa")))
	broker.Store(harness.SendRequest(topic, "sent again", harness.Properties("UNIQ_KEY", "Aa")))
	broker.Store(harness.SendRequest(topic, "other", harness.Properties("UNIQ_KEY", "BB", "KEYS", "Aa")))

	for _, unique := range []fields{{"_UNIQUE_KEY_QUERY": true}, {"_UNIQUE_KEY_QUERY": true, "indexType": "U"}} {
		require.ElementsMatch(t, []string{"sent", "sent again"}, lookUp(broker, topic, "Aa", unique))
		require.Equal(t, []string{"other"}, lookUp(broker, topic, "BB", unique))
	}
}

func TestLookupByKeyKeepsToItsTimesAndCount(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	times := sendSpaced(broker, topic, "a", "b", "c", "d")

	require.ElementsMatch(t, []string{"b", "c"}, lookUp(broker, topic, "spaced", fields{"beginTimestamp": times[1], "endTimestamp": times[2]}))
	require.Len(t, lookUp(broker, topic, "spaced", fields{"maxNum": 3}), 3)
}

func TestLookupByID(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "before")
	lookAlike := broker.ReadQueue(topic, 0)[0]
	host, position, err := record.ParseID(d.Producer().Send(primitive.NewMessage(topic, lookAlike)).OffsetMsgID)
	require.NoError(t, err)
	broker.AwaitOffset(topic, 0, 1)
	byID := harness.Dial(t, host.String())
	view := func(position int64, topic string) harness.Response {
		return byID.Ask(harness.Request(remoting.ViewMessageByID, fields{"offset": position, "topic": topic}))
	}

	found := view(position, topic).Expect(remoting.Success).Records()
	require.Equal(t, []string{string(lookAlike)}, harness.Bodies(found))
	view(position, broker.NewTopic(1)).Expect(remoting.NoPermission)
	for inside := range int64(len(found[0]) - 1) {
		require.Error(t, view(position+1+inside, topic).Err(), "%d bytes into the message", 1+inside)
	}
	for _, nowhere := range []int64{-1, 1 << 40, math.MaxInt64} {
		require.Error(t, view(nowhere, topic).Err(), "position %d", nowhere)
	}
}
