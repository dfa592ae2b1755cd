package grpcfront

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

func FuzzHandleThatIsReadCanBeWrittenAgain(f *testing.F) {
	about := &mqv2.AckMessageRequest{Group: &mqv2.Resource{Name: "g"}, Topic: &mqv2.Resource{Name: "t"}}
	f.Add((&handle{Group: "g", Topic: "t", QueueID: 1 << 24, PoppedAt: 7, Ordered: true, offset: 3, master: "a.b"}).String())
	f.Add("1.2.3")
	f.Fuzz(func(t *testing.T, encoded string) {
		h, err := parseHandle(about, encoded)
		if err != nil {
			require.Equal(t, mqv2.Code_INVALID_RECEIPT_HANDLE, codeOf(err))
			return
		}
		again, err := parseHandle(about, h.String())
		require.NoError(t, err)
		require.Equal(t, h, again)
	})
}

// The buckets are those of Guava's consistentHash, which RocketMQ's proxy uses.
func TestKeysGoWhereGuavaPutsThem(t *testing.T) {
	var buckets []int32
	for key := range uint64(20) {
		buckets = append(buckets, jumpHash(key, 100))
	}
	require.Equal(t, []int32{0, 55, 62, 8, 45, 59, 86, 97, 82, 59, 73, 37, 17, 56, 86, 21, 90, 37, 38, 83}, buckets)
}
