package remoting

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestQueueKeysAreReadAsJavaWritesThem(t *testing.T) {
	var stats ConsumeStats
	require.NoError(t, DecodeQueueBody([]byte(`{"consumeTps":0.5,"offsetTable":{
		{ "brokerName":"b", "queueId":0, "topic":"t" } : {"brokerOffset":3,"consumerOffset":1},
		{"brokerName":"b","queueId":1,"topic":"t"}:{"brokerOffset":4}}}`), &stats))
	require.Equal(t, ConsumeStats{TPS: 0.5, Queues: QueueTable[ConsumeOffset]{
		{"b", 0, "t"}: {Broker: 3, Consumer: 1}, {"b", 1, "t"}: {Broker: 4},
	}}, stats)
}

func FuzzQueueBodies(f *testing.F) {
	for _, seed := range []string{"plain", `"}:{`, `\`, `{"a":1}:`, `{{}:{}}`, `{"a":"}:"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if quoted := quoteObjectKeys([]byte(text)); json.Valid([]byte(text)) {
			require.Equal(t, text, string(quoted), "JSON is left alone")
		}
		if !utf8.ValidString(text) || text == "$ref" {
			return
		}
		want := BrokerConsumeStats{BrokerAddr: text, TotalLag: 2, Groups: []map[string][]ConsumeStats{
			{text: {{Queues: QueueTable[ConsumeOffset]{{text, 7, text}: {Broker: 2}, {text, 8, text}: {}}}}}, {"idle": {}},
		}}
		body, err := want.AppendTo(nil)
		require.NoError(t, err)
		var got BrokerConsumeStats
		require.NoError(t, DecodeQueueBody(body, &got))
		require.Equal(t, want, got)
	})
}
