package remoting

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestBrokerIDsLoseAndRegainTheirQuotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tricky := rapid.StringOf(rapid.SampledFrom([]rune(`{,"1:\`)))
		quoted, err := json.Marshal(TopicRoute{OrderTopicConf: tricky.Draw(t, "order"), Brokers: []BrokerData{
			{Name: tricky.Draw(t, "name"), Addrs: map[int64]string{0: "m:1", 12: "[::1]:2"}},
		}})
		require.NoError(t, err)
		bare := UnquoteBrokerIDs(quoted)
		require.Contains(t, string(bare), `"brokerAddrs":{0:"m:1",12:"[::1]:2"}`)
		require.Equal(t, string(quoted), string(QuoteIntegerKeys(bare)))
	})
}

func TestRegistrationInBothForms(t *testing.T) {
	want := Registration{Version: DataVersion{Timestamp: 5, Counter: 6}, Topics: map[string]Queues{"t": {Read: 4, Write: 2, Perm: 6}}}
	plain := `{"filterServerList":[],"topicConfigSerializeWrapper":{"dataVersion":{"counter":6,"timestamp":5},"topicConfigTable":` +
		`{"t":{"perm":6,"readQueueNums":4,"topicName":"t","writeQueueNums":2}},"topicQueueMappingInfoMap":{"s":{"currIdMap":{0:0}}}}}`
	compressed := CompressRegistration(want.Version, []TopicConfig{{Name: "t", ReadQueues: 4, WriteQueues: 2, Perm: 6}})
	for body, isCompressed := range map[string]bool{plain: false, string(compressed): true} {
		got, err := DecodeRegistration([]byte(body), isCompressed)
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = DecodeRegistration([]byte(body[:len(body)/2]), isCompressed)
		require.EqualValues(t, InvalidParameter, StatusOf(err))
	}
}

func FuzzInflatedRegistration(f *testing.F) {
	inflater, err := zlib.NewReader(bytes.NewReader(CompressRegistration(DataVersion{}, []TopicConfig{NewTopicConfig("t", 4)})))
	require.NoError(f, err)
	plain, err := io.ReadAll(inflater)
	require.NoError(f, err)
	f.Add(plain)
	f.Add([]byte("\x00\x00\x00\x02{}\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, plain []byte) {
		var body bytes.Buffer
		deflater, _ := zlib.NewWriterLevel(&body, zlib.NoCompression)
		_, _ = deflater.Write(plain)
		require.NoError(t, deflater.Close())
		r, err := DecodeRegistration(body.Bytes(), true)
		require.Contains(t, []int32{Success, InvalidParameter}, StatusOf(err))
		require.LessOrEqual(t, len(r.Topics), len(plain)/4)
	})
}
