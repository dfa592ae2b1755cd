package e2e

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestBinaryHeaders(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic := harness.Dial(t, d.Broker).NewTopic(1)
	binaryHeader := remoting.Head{Binary: true}
	broker, namesrv := harness.DialWire(t, d.Broker), harness.DialWire(t, d.Namesrv)

	namesrv.Answer(namesrv.PostAs(binaryHeader, harness.Request(remoting.GetRoute, fields{"topic": topic}))).Expect(remoting.Success)
	broker.Answer(broker.PostAs(binaryHeader, harness.SendRequest(topic, "binary", harness.Properties("TAGS", "标签")))).Expect(remoting.Success)
	broker.Answer(broker.Post(harness.SendRequest(topic, "json"))).Expect(remoting.Success)

	harness.Dial(t, d.Broker).AwaitOffset(topic, 0, 1)
	records := broker.Answer(broker.PostAs(binaryHeader, harness.PullRequest(topic, 0))).Expect(remoting.Success).Records()
	require.Equal(t, []string{"binary", "json"}, harness.Bodies(records))
	require.Equal(t, "标签", string(records[0].Properties().Get("TAGS")))
}

func TestOneWayRequestsGetNoResponse(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic := broker.NewTopic(1)

	var oneWays []int32
	for _, request := range []remoting.Command{harness.SendRequest(topic, "quiet"), harness.SendRequest(topic, ""), {Code: 9999}} {
		oneWays = append(oneWays, wire.PostAs(remoting.Head{Flag: remoting.FlagOneWay}, request))
	}
	harness.Await(t, "the one-way message", func() bool { return len(broker.ReadQueue(topic, 0)) == 1 })
	wire.Answer(wire.Post(harness.SendRequest(topic, "loud"))).Expect(remoting.Success)

	for _, opaque := range oneWays {
		require.False(t, wire.Answered(opaque), "request %d", opaque)
	}
}

func TestFramesMayArriveInAnyPieces(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic := broker.NewTopic(1)
	var stream []byte
	var bodies []string
	for i := range int32(200) {
		bodies = append(bodies, fmt.Sprint("message ", i))
		stream = harness.SendRequest(topic, bodies[i]).Append(stream, remoting.Head{Opaque: i, Binary: i%2 == 1})
	}

	for piece := range slices.Chunk(stream[:700], 1) {
		wire.Put(piece)
	}
	for piece := range slices.Chunk(stream[700:], 4099) {
		wire.Put(piece)
	}

	for i := range int32(len(bodies)) {
		require.EqualValues(t, i, wire.Answer(i).Expect(remoting.Success).Int("queueOffset"))
	}
	broker.AwaitOffset(topic, 0, int64(len(bodies)-1))
	require.Equal(t, bodies, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestUnknownCodeAnswers3AndKeepsTheConnection(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	for _, address := range []string{d.Namesrv, d.Broker} {
		conn := harness.Dial(t, address)
		for _, code := range []int32{13, 9999, -1, math.MaxInt32} {
			require.Contains(t, string(conn.Ask(harness.Request(code)).Expect(remoting.RequestCodeNotSupported).Remark), fmt.Sprint(code))
		}
	}
}

func TestVIPPortServesEverything(t *testing.T) {
	t.Parallel()
	vip := harness.Dial(t, harness.Start(t).VIP())
	topic := vip.NewTopic(1)
	vip.Send(topic, "important")
	require.Equal(t, []string{"important"}, harness.Bodies(vip.ReadQueue(topic, 0)))
}

func TestMalformedFramesHarmNobodyElse(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	load := harness.NewLoad(t, broker.NewTopic(harness.LoadQueues))
	load.Start(broker)
	stalled := harness.DialWire(t, d.Broker)
	stalled.Put(harness.SendRequest("stalled", strings.Repeat("x", 1<<20)).Append(nil, remoting.Head{})[:4096])

	for name, frame := range map[string][]byte{
		"HTTP":                    []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"zero length":             make([]byte, 8),
		"negative length":         bytes.Repeat([]byte{0xff}, 8),
		"header beyond the frame": {0, 0, 0, 6, 0, 0, 1, 0, '{', '}'},
		"unknown header type":     harness.RawFrame(7, `{"code":105}`, ""),
		"empty header":            harness.RawFrame(0, "", "body"),
		"cut JSON":                harness.RawFrame(0, `{"code":10,"extFields":{"topic":"`, ""),
		"deep JSON":               harness.RawFrame(0, `{"code":10,"x":`+strings.Repeat("[", 5000), ""),
		"cut binary header":       harness.RawFrame(1, "\x00\x0a\x09", ""),
		"binary remark too long":  harness.RawFrame(1, "\x00\x0a"+strings.Repeat("\x00", 11)+"\x7f\xff\xff\xff", ""),
		"send with no fields":     harness.RawFrame(0, `{"code":10,"opaque":1}`, "body"),
		"pull with no fields":     harness.RawFrame(0, `{"code":11,"opaque":1}`, ""),
		"heartbeat of garbage":    harness.RawFrame(0, `{"code":34,"opaque":1}`, "\x00garbage"),
	} {
		t.Run(name, func(t *testing.T) {
			for _, address := range []string{d.Broker, d.Namesrv} {
				wire := harness.DialWire(t, address)
				wire.Put(frame)
				wire.ExpectRefusal()
			}
		})
		load.AwaitMore(1)
	}

	require.NoError(t, load.Stop())
	load.Verify(broker)
	require.NotNil(t, harness.Dial(t, d.Namesrv).Route(remoting.TemplateTopic))
}

func TestOversizedRequestsAreRefusedBeforeTheirBodyArrives(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"maxMessageSize": "65536"})
	topic := harness.Dial(t, d.Broker).NewTopic(1)
	split := func(bodySize int) (header, body []byte) {
		frame := harness.SendRequest(topic, strings.Repeat("x", bodySize)).Append(nil, remoting.Head{Opaque: -1})
		return frame[:len(frame)-bodySize], frame[len(frame)-bodySize:]
	}

	wire := harness.DialWire(t, d.Broker)
	header, _ := split(remoting.MaxFrameSize)
	wire.Put(header)
	wire.ExpectRefusal()

	wire = harness.DialWire(t, d.Broker)
	header, body := split(1 << 20)
	wire.Put(header)
	require.Contains(t, string(wire.Answer(-1).Expect(remoting.MessageIllegal).Remark), "maxMessageSize")
	wire.Put(body)
	require.Zero(t, wire.Answer(wire.Post(harness.SendRequest(topic, "small"))).Expect(remoting.Success).Int("queueOffset"))
}
