package grpcfront_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/md5"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func dueIn(delay time.Duration) func(*mqv2.SystemProperties) {
	return func(p *mqv2.SystemProperties) {
		p.DeliveryTimestamp = timestamppb.New(time.Now().Add(delay).Truncate(time.Millisecond))
	}
}

func TestNewcomerGetsATopicAtTheAddressThatItDialled(t *testing.T) {
	r := start(t)
	route := r.Route("new")
	expect(t, ok, route.Status)
	require.Len(t, route.MessageQueues, int(r.Config.DefaultTopicQueueNums))
	queue := route.MessageQueues[0]
	require.True(t, proto.Equal(grpctest.Endpoints(), queue.Broker.Endpoints))
	require.Equal(t, mqv2.Permission_READ_WRITE, queue.Permission)
	require.Contains(t, queue.AcceptMessageTypes, mqv2.MessageType_FIFO)

	granted := r.GreetAsProducer("new").Answer.GetSettings()
	require.EqualValues(t, 4<<20, granted.GetPublishing().MaxBodySize)
	require.NotNil(t, granted.BackoffPolicy.GetExponentialBackoff())
	r.Send(message("new", "first"))
	r.Consumer("g", "new").Receive("first")
}

func TestUnknownTopicStaysUnknownWithoutAutoCreation(t *testing.T) {
	for name, change := range map[string]func(*settings.Config){
		"grpcAutoCreateTopicEnable": func(c *settings.Config) { c.GRPCAutoCreateTopic = false },
		"autoCreateTopicEnable":     func(c *settings.Config) { c.AutoCreateTopicEnable = false },
	} {
		r := another(t, change)
		status := r.Route("new").Status
		expect(t, mqv2.Code_TOPIC_NOT_FOUND, status)
		require.Contains(t, status.Message, name)
		expect(t, mqv2.Code_TOPIC_NOT_FOUND, r.Offer(message("new", "x")).Status)
		r.Consumer("g", "new").Poll(time.Minute, mqv2.Code_TOPIC_NOT_FOUND)
	}
}

func TestBadMessagesAreRefusedWithRocketMQsCodes(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.GRPCMaxDelay = 24 * time.Hour })
	r.NewTopic("t", 1)
	r.typedTopic("ordered", "FIFO", 1)
	properties := func(count, size int) map[string]string {
		all := map[string]string{}
		for i := range count {
			all[fmt.Sprintf("%04d", i)] = strings.Repeat("v", size-4)
		}
		return all
	}
	type change = func(*mqv2.Message, *mqv2.SystemProperties)
	for code, changes := range map[mqv2.Code][]change{
		mqv2.Code_ILLEGAL_TOPIC: {
			func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.Topic = nil },
			func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.Topic.Name = "TBW102" },
		},
		mqv2.Code_MESSAGE_BODY_EMPTY:     {func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.Body = nil }},
		mqv2.Code_MESSAGE_BODY_TOO_LARGE: {func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.Body = make([]byte, 4<<20+1) }},
		mqv2.Code_MESSAGE_CORRUPTED:      {func(_ *mqv2.Message, p *mqv2.SystemProperties) { p.BodyEncoding = mqv2.Encoding_GZIP }},
		mqv2.Code_ILLEGAL_MESSAGE_ID:     {func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.SystemProperties = nil }},
		mqv2.Code_ILLEGAL_MESSAGE_TAG: {
			func(_ *mqv2.Message, p *mqv2.SystemProperties) { p.Tag = new("a|b") },
			func(_ *mqv2.Message, p *mqv2.SystemProperties) { p.Tag = new("a\x02DELAY\x011") },
		},
		mqv2.Code_ILLEGAL_MESSAGE_KEY:   {func(_ *mqv2.Message, p *mqv2.SystemProperties) { p.Keys = []string{"a\x00"} }},
		mqv2.Code_ILLEGAL_MESSAGE_GROUP: {func(_ *mqv2.Message, p *mqv2.SystemProperties) { p.MessageGroup = new(strings.Repeat("g", 64)) }},
		mqv2.Code_ILLEGAL_MESSAGE_PROPERTY_KEY: {
			func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.UserProperties = map[string]string{"UNIQ_KEY": "x"} },
			func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.UserProperties = map[string]string{"a": "\x02"} },
		},
		mqv2.Code_MESSAGE_PROPERTIES_TOO_LARGE: {
			func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.UserProperties = properties(129, 8) },
			func(m *mqv2.Message, p *mqv2.SystemProperties) {
				m.UserProperties, p.Tag = properties(128, 128), new("x")
			},
		},
		mqv2.Code_ILLEGAL_DELIVERY_TIME:               {func(_ *mqv2.Message, p *mqv2.SystemProperties) { dueIn(24*time.Hour + time.Minute)(p) }},
		mqv2.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE: {func(m *mqv2.Message, _ *mqv2.SystemProperties) { m.Topic.Name = "ordered" }},
	} {
		for _, change := range changes {
			m := message("t", "x")
			change(m, m.SystemProperties)
			expect(t, code, r.Offer(m).Status)
		}
	}
	expect(t, mqv2.Code_MESSAGE_CORRUPTED, r.Offer().Status)
	expect(t, mqv2.Code_MESSAGE_CORRUPTED, r.Offer(message("t", "x"), message("ordered", "x")).Status)
	require.Empty(t, r.ReadQueue("t", 0))

	largest := message("t", strings.Repeat("b", 4<<20))
	largest.UserProperties = properties(128, 128)
	r.Send(largest)
	require.Equal(t, largest.UserProperties, r.Consumer("g", "t").Receive()[0].UserProperties)
}

func squeeze(t *testing.T, text string, open func(io.Writer) io.WriteCloser) string {
	var packed bytes.Buffer
	w := open(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestMessageSentThroughGRPCIsWholeInRemoting(t *testing.T) {
	r := start(t)
	c := r.consumer()
	m := message("t", squeeze(t, "body", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), func(p *mqv2.SystemProperties) {
		p.Tag, p.Keys, p.BodyEncoding, p.BornHost = new("标签"), []string{"k1", "k2"}, mqv2.Encoding_GZIP, "shop-1"
		p.BornTimestamp = timestamppb.New(time.UnixMilli(1234))
	})
	m.UserProperties = map[string]string{"colour": "red", "empty": "", "": "nameless"}
	require.Equal(t, m.SystemProperties.MessageId, r.Send(m).MessageId)

	stored := r.ReadQueue("t", 0)[0].Message()
	require.Equal(t, "body", string(stored.Body))
	require.Zero(t, stored.SysFlag&record.FlagCompressed)
	require.EqualValues(t, 1234, stored.BornTime)
	for name, want := range map[string]string{"TAGS": "标签", "KEYS": "k1 k2", "UNIQ_KEY": m.SystemProperties.MessageId, "colour": "red"} {
		require.Equal(t, want, string(stored.Properties.Get(name)))
	}
	require.Equal(t, "shop-1", c.Receive("body")[0].SystemProperties.BornHost)
}

func TestMessageSentThroughRemotingIsWholeInGRPC(t *testing.T) {
	r := start(t)
	c, body := r.consumer(), strings.Repeat("body", 2000)
	for sysFlag, sent := range map[int]string{
		0:     body,
		0x301: squeeze(t, body, func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }),
		0x101: squeeze(t, body, func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }),
		0x201: squeeze(t, body, func(w io.Writer) io.WriteCloser {
			encoder, err := zstd.NewWriter(w)
			require.NoError(t, err)
			return encoder
		}),
	} {
		send := daemontest.SendRequest("t", 0, sent, "TAGS", "a", "KEYS", "k1 k2 ", "UNIQ_KEY", "ID", "colour", "red", "WAIT", "true")
		send.Fields["sysFlag"] = fmt.Sprint(sysFlag)
		r.Do(send)
		got := c.Receive(body)[0]
		system := got.SystemProperties
		require.Equal(t, map[string]string{"colour": "red"}, got.UserProperties)
		require.Equal(t, []any{"a", []string{"k1", "k2"}, "ID", mqv2.Encoding_IDENTITY}, []any{system.GetTag(), system.Keys, system.MessageId, system.BodyEncoding})
		require.Equal(t, fmt.Sprintf("%X", md5.Sum([]byte(body))), system.BodyDigest.Checksum)
	}
}

func TestBodyThatExpandsTooFarIsDeliveredAsItIs(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.MaxMessageSize = 4 << 10 })
	c, packed := r.consumer(), squeeze(t, strings.Repeat("0", 16<<10+1), func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) })
	send := daemontest.SendRequest("t", 0, packed)
	send.Fields["sysFlag"] = "1"
	r.Do(send)
	require.Equal(t, mqv2.Encoding_GZIP, c.Receive(packed)[0].SystemProperties.BodyEncoding)
	expect(t, mqv2.Code_MESSAGE_CORRUPTED, r.Offer(message("t", packed, func(p *mqv2.SystemProperties) { p.BodyEncoding = mqv2.Encoding_GZIP })).Status)
}

func TestTimerFiresOnTimeUnlessItIsRecalled(t *testing.T) {
	r := start(t)
	c := r.consumer()
	recalled := r.Send(message("t", "recalled", dueIn(time.Hour)))
	recall := func(handle string) *mqv2.RecallMessageResponse {
		return grpctest.Do(r.Client, r.RecallMessage, &mqv2.RecallMessageRequest{Topic: named("t"), RecallHandle: handle})
	}
	require.Equal(t, recalled.MessageId, recall(recalled.RecallHandle).MessageId)
	expect(t, mqv2.Code_BAD_REQUEST, recall("nonsense").Status)
	for _, delay := range []time.Duration{-time.Hour, 200 * time.Millisecond} {
		m := message("t", "due", dueIn(delay))
		r.Send(m)
		due := c.Receive("due")[0].SystemProperties.DeliveryTimestamp.AsTime()
		require.Equal(t, m.SystemProperties.DeliveryTimestamp.AsTime(), due)
		require.False(t, time.Now().Before(due))
	}
}

func TestUrgentMessagesComeFirst(t *testing.T) {
	r := start(t)
	r.typedTopic("t", "PRIORITY", 3)
	require.Equal(t, []mqv2.MessageType{mqv2.MessageType_PRIORITY}, r.Route("t").MessageQueues[0].AcceptMessageTypes)
	for _, level := range []int32{0, 9, 1} {
		r.Send(message("t", fmt.Sprint(level), func(p *mqv2.SystemProperties) { p.Priority = &level }))
	}
	require.EqualValues(t, 9, r.Consumer("g", "t").Receive("9", "1", "0")[0].SystemProperties.GetPriority())
}

func TestTransactionIsEndedByItsProducerOrByACheck(t *testing.T) {
	r := start(t)
	c := r.consumer()
	first, second := r.Send(message("t", "rolled back", grpctest.Half)), r.Send(message("t", "committed", grpctest.Half))
	c.Nothing(0)
	expect(t, mqv2.Code_INVALID_TRANSACTION_ID, r.End("t", "other", first.TransactionId, commit))
	expect(t, mqv2.Code_INVALID_TRANSACTION_ID, r.End("t", first.MessageId, "nonsense", commit))
	expect(t, ok, r.End("t", first.MessageId, first.TransactionId, rollback))
	expect(t, ok, r.End("t", second.MessageId, second.TransactionId, commit))
	c.Receive("committed")

	stream := r.GreetAsProducer() // an SDK names the topic only minutes later
	r.Send(message("t", "checked", grpctest.Half))
	check := stream.Next().GetRecoverOrphanedTransactionCommand()
	require.Equal(t, "checked", string(check.Message.Body))
	expect(t, ok, r.End("t", check.Message.SystemProperties.MessageId, check.TransactionId, commit))
	c.Receive("checked")
}

func TestSendThatNoSlaveHasIsNotCalledOK(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.BrokerRole = settings.SyncMaster })
	r.NewTopic("t", 1)
	expect(t, mqv2.Code_HA_NOT_AVAILABLE, r.Offer(message("t", "x")).Status)
}

func TestReadOnlyTopicTakesNoSends(t *testing.T) {
	r := start(t)
	r.NewTopic("t", 1)
	r.Send(message("t", "x"))
	r.Do(request(remoting.UpdateTopic, "topic", "t", "readQueueNums", 1, "writeQueueNums", 1, "perm", remoting.PermRead))
	expect(t, mqv2.Code_FORBIDDEN, r.Offer(message("t", "x")).Status)
	require.Equal(t, mqv2.Permission_READ, r.Route("t").MessageQueues[0].Permission)
}
