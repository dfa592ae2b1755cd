package e2e

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestGoClientSendsInEveryMode(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic, p := harness.Dial(t, d.Broker).NewTopic(4), d.Producer()

	p.Send(harness.Message(topic, "sync"))
	require.NoError(t, p.SendOneWay(t.Context(), harness.Message(topic, "one-way")))
	answered := make(chan error, 1)
	require.NoError(t, p.SendAsync(t.Context(), func(_ context.Context, result *primitive.SendResult, err error) {
		if err == nil && result.Status != primitive.SendOK {
			err = errors.New(result.String())
		}
		answered <- err
	}, harness.Message(topic, "async")))
	require.NoError(t, <-answered)

	d.Consumer(harness.Subscription{Topic: topic}).Expect("sync", "one-way", "async")
}

func TestConsumerSeesWhatTheProducerSet(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic := harness.Dial(t, d.Broker).NewTopic(1)
	const body, awkward = "\x00\xff\x01\x02 binary", "引号\" \\ <&> \n 🚀"
	sent := harness.Message(topic, body).WithTag("paid").WithKeys([]string{"order-1"})
	sent.Flag = 42
	sent.WithProperty("note", awkward)
	before := time.Now().UnixMilli()
	result := d.Producer().Send(sent)

	got := d.Consumer(harness.Subscription{Topic: topic}).Expect(body)[0]
	require.Equal(t, topic, got.Topic)
	require.Equal(t, "paid", got.GetTags())
	require.Equal(t, "order-1", strings.TrimSpace(got.GetKeys()))
	require.Equal(t, awkward, got.GetProperty("note"))
	require.Equal(t, "DefaultCluster", got.GetProperty("CLUSTER"))
	require.EqualValues(t, 42, got.Flag)
	require.Equal(t, result.MsgID, got.MsgId)
	require.Equal(t, result.OffsetMsgID, got.OffsetMsgId)
	require.Equal(t, d.Broker, got.StoreHost)
	require.EqualValues(t, crc32.ChecksumIEEE([]byte(body))&math.MaxInt32, got.BodyCRC)
	require.LessOrEqual(t, before, got.BornTimestamp)
	require.LessOrEqual(t, got.BornTimestamp, got.StoreTimestamp)
	require.LessOrEqual(t, got.StoreTimestamp, time.Now().UnixMilli())
}

func TestBatchTakesConsecutiveOffsets(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "first")

	result := d.Producer().Send(
		harness.Message(topic, "a").WithTag("A"), harness.Message(topic, "b").WithTag("B"), harness.Message(topic, "c").WithTag("C"))

	require.EqualValues(t, 1, result.QueueOffset)
	broker.AwaitOffset(topic, 0, 3)
	records := broker.ReadQueue(topic, 0)
	require.Equal(t, []string{"first", "a", "b", "c"}, harness.Bodies(records))
	var ids []string
	for _, r := range records[1:] {
		require.Equal(t, bytes.ToUpper(r.Body()), r.Properties().Get("TAGS"))
		ids = append(ids, string(record.AppendID(nil, r.StoreHost(), r.Position())))
	}
	require.Equal(t, strings.Join(ids, ","), result.OffsetMsgID)
}

func TestCompressedBodyIsStoredAsItCame(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic, body := broker.NewTopic(1), strings.Repeat("squeeze me ", 10_000)

	d.Producer().Send(harness.Message(topic, body))

	d.Consumer(harness.Subscription{Topic: topic}).Expect(body)
	stored := broker.ReadQueue(topic, 0)[0]
	require.NotZero(t, stored.SysFlag()&record.FlagCompressed)
	require.Less(t, len(stored.Body()), len(body)/10)
}

func TestHostFlagsFollowTheHostsWritten(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	const zstd = 0x200 | record.FlagCompressed

	broker.Store(harness.SendRequest(topic, "opaque", fields{"sysFlag": zstd | record.FlagBornIPv6 | record.FlagStoreIPv6}))

	stored := broker.ReadQueue(topic, 0)[0]
	require.EqualValues(t, zstd, stored.SysFlag())
	require.Equal(t, "opaque", string(stored.Body()))
}

func TestBrokerCompletesProperties(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)

	response := broker.Store(harness.SendRequest(topic, "x", fields{"properties": "POP_CK\x01stale\x02last\x01no terminator"}))
	broker.Send(topic, "y")

	require.Equal(t, "DefaultRegion", response.Field("MSG_REGION"))
	records := broker.ReadQueue(topic, 0)
	properties := records[0].Properties()
	require.Equal(t, "no terminator", string(properties.Get("last")))
	require.Empty(t, properties.Get("POP_CK"))
	require.NotEmpty(t, properties.Get("UNIQ_KEY"))
	require.NotEqual(t, properties.Get("UNIQ_KEY"), records[1].Properties().Get("UNIQ_KEY"))
}

func TestBrokerChoosesAQueueWhenAsked(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(3)

	queue := broker.Store(harness.SendRequest(topic, "anywhere", fields{"queueId": -1})).Int("queueId")

	require.Contains(t, []int64{0, 1, 2}, queue)
	require.Equal(t, []string{"anywhere"}, harness.Bodies(broker.ReadQueue(topic, int(queue))))
}

func TestRefusedSendsAreNotStored(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic, readOnly, retry := broker.NewTopic(1), harness.Name(t), remoting.RetryPrefix+broker.NewGroup()
	broker.Do(harness.TopicRequest(readOnly, 1, fields{"perm": remoting.PermRead}))
	broker.Do(harness.TopicRequest(retry, 1))
	batch := func(topic string, body []byte) remoting.Command {
		return harness.SendRequest(topic, string(body), fields{"batch": true})
	}
	item := record.BatchItem{Body: []byte("item")}.Append(nil)
	const maxBody = 4 << 20

	for name, c := range map[string]struct {
		request remoting.Command
		status  int32
	}{
		"empty body":       {harness.SendRequest(topic, ""), remoting.MessageIllegal},
		"large body":       {harness.SendRequest(topic, strings.Repeat("x", maxBody+1)), remoting.MessageIllegal},
		"large properties": {harness.SendRequest(topic, "x", harness.Properties("p", strings.Repeat("v", 32768))), remoting.MessageIllegal},
		"no such queue":    {harness.SendRequest(topic, "x", fields{"queueId": 1}), remoting.InvalidParameter},
		"bad topic name":   {harness.SendRequest("../escape", "x"), remoting.InvalidParameter},
		"long topic name":  {harness.SendRequest(strings.Repeat("t", 128), "x"), remoting.InvalidParameter},
		"system topic":     {harness.SendRequest("SCHEDULE_TOPIC_XXXX", "x"), remoting.NoPermission},
		"read-only topic":  {harness.SendRequest(readOnly, "x"), remoting.NoPermission},
		"batch of retries": {batch(retry, item), remoting.MessageIllegal},
		"cut batch":        {batch(topic, slices.Concat(item, item[:len(item)-3])), remoting.MessageIllegal},
	} {
		response := broker.Ask(c.request)
		assert.Equal(t, c.status, response.Code, "%s: %s", name, response.Remark)
		assert.NotEmpty(t, response.Remark, name)
	}

	largest := strings.Repeat("x", maxBody)
	require.Zero(t, broker.Store(harness.SendRequest(topic, largest)).Int("queueOffset"))
	require.True(t, slices.Equal([]string{largest}, harness.Bodies(broker.ReadQueue(topic, 0))), "the largest body comes back")
	require.Empty(t, broker.ReadQueue(readOnly, 0))
}
