package remoting

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBatchAckReadsAJavaBitSet(t *testing.T) {
	var body BatchAcks
	require.NoError(t, DecodeBody([]byte(`{"acks":[{"so":100,"b":"BQAC","r":"0"}]}`), &body))
	require.Equal(t, []int64{100, 102, 117}, slices.Collect(body.Acks[0].Offsets()))
}

func FuzzParseReceiptHandle(f *testing.F) {
	f.Add([]byte("7 1700000000000 60000 999 0 broker-a 3 9"))
	f.Add([]byte("7  -"))
	f.Fuzz(func(t *testing.T, text []byte) {
		handle, err := ParseReceiptHandle(text)
		if err != nil {
			require.EqualValues(t, InvalidParameter, StatusOf(err))
			return
		}
		longer, err := ParseReceiptHandle(append(text[:len(text):len(text)], " 1"...))
		require.NoError(t, err)
		require.Equal(t, handle, longer)
	})
}
