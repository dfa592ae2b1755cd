package replication

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHandshakeNeedsTheSameSecretAndPurpose(t *testing.T) {
	for _, c := range []struct {
		purpose, secret string
		want            error
	}{{"p", "s", nil}, {"p", "t", ErrWrongSecret}, {"p", "", ErrWrongSecret}, {"q", "s", ErrWrongSecret}} {
		dialer, listener := net.Pipe()
		heard := make(chan error, 1)
		go func() {
			err := Authenticate(listener, Listener, "p", "s")
			if heard <- err; err != nil {
				_ = listener.Close()
			}
		}()
		require.ErrorIs(t, Authenticate(dialer, Dialer, c.purpose, c.secret), c.want)
		require.ErrorIs(t, <-heard, c.want)
	}
}

// recording is a connection that keeps what is written to it.
type recording struct {
	net.Conn
	written bytes.Buffer
}

func (r *recording) Write(b []byte) (int, error)    { return r.written.Write(b) }
func (*recording) SetReadDeadline(time.Time) error  { return nil }
func (*recording) SetWriteDeadline(time.Time) error { return nil }

func TestFrameHasTheDocumentedBytes(t *testing.T) {
	var r recording
	require.NoError(t, (&Conn{Conn: &r}).Send(Head{Kind: Data, Position: 0x100, Committed: 0x80, Start: 0x10}, []byte("ab")))
	require.Equal(t, "00000002"+"00000002"+"0000000000000100"+"0000000000000080"+"0000000000000010"+"6162", hex.EncodeToString(r.written.Bytes()))
}

func FuzzReceivedFrameIsSentBackTheSame(f *testing.F) {
	f.Add(append([]byte{0, 0, 0, 2, 0, 0, 0, 1}, make([]byte, 25)...))
	f.Add(bytes.Repeat([]byte{0xff}, 40))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r recording
		conn := &Conn{Conn: &r, reader: bufio.NewReader(bytes.NewReader(data))}
		if h, payload, err := conn.Receive(nil); err == nil {
			require.NoError(t, conn.Send(h, payload))
			require.Equal(t, data[:headSize+h.Size], r.written.Bytes())
		}
	})
}
