package admin

import (
	"bytes"
	"compress/zlib"
	"io"
	"net/netip"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
)

func decodeOne(t *testing.T, sysFlag int32, body []byte, limit int) *Message {
	host := netip.MustParseAddrPort("127.0.0.1:10911")
	stored := record.Message{Topic: []byte("t"), Body: body, SysFlag: sysFlag, BornHost: host, StoreHost: host}
	messages, err := decodeMessages(stored.Append(nil), Broker{}, limit)
	require.NoError(t, err)
	return messages[0]
}

func TestBodiesAreUnpackedUpToTheLimitAndCutBetweenCharacters(t *testing.T) {
	plain := strings.Repeat("世界", 1000)
	for sysFlag, pack := range map[int32]func(io.Writer) io.WriteCloser{
		0x001: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		0x301: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		0x101: func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		0x201: func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)); return z },
	} {
		var packed bytes.Buffer
		w := pack(&packed)
		_, _ = io.WriteString(w, plain)
		require.NoError(t, w.Close())

		whole, cut := decodeOne(t, sysFlag, packed.Bytes(), len(plain)), decodeOne(t, sysFlag, packed.Bytes(), 7)
		require.Equal(t, []any{plain, false, "世界", true}, []any{whole.Text, whole.Truncated, cut.Text, cut.Truncated})
		damaged := decodeOne(t, sysFlag, []byte("not packed"), 0)
		require.Equal(t, "not packed", damaged.Text)
		require.Contains(t, damaged.Problem, "cannot be unpacked")
	}
}

func FuzzTraceReports(f *testing.F) {
	f.Add("SubAfter\x01request\x01ID\x013\x01false\x01\x010\x02Pub\x015\x01\x01group\x01topic\x01ID")
	f.Fuzz(func(t *testing.T, report string) {
		require.LessOrEqual(t, len(parseTrace(&Message{Text: report}, "ID")), strings.Count(report, "ID"))
	})
}
