package harness

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// Wire is a connection seen frame by frame, for what [Conn] hides: header forms, one-way requests,
// held requests, requests from the broker, and bytes that are no frame. It serves one goroutine.
type Wire struct {
	net.Conn
	t      testing.TB
	frames *client.FrameReader
	unread []*remoting.Frame
	opaque int32
}

// DialWire connects to a broker or a name server.
func DialWire(t testing.TB, address string) *Wire {
	t.Helper()
	socket, err := net.DialTimeout("tcp", address, Patience)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &Wire{Conn: socket, t: t, frames: client.NewFrameReader(socket)}
}

// RawFrame puts the sizes in front of a header of type 0 (JSON) or 1 (binary), and a body.
func RawFrame(headerType byte, header, body string) []byte {
	b := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	b = binary.BigEndian.AppendUint32(b, uint32(headerType)<<24|uint32(len(header)))
	return append(b, header+body...)
}

// Put writes bytes.
func (w *Wire) Put(b []byte) {
	w.t.Helper()
	require.NoError(w.t, w.SetWriteDeadline(time.Now().Add(Patience)))
	_, err := w.Write(b)
	require.NoError(w.t, err)
}

// Post writes a request with a JSON header and returns its opaque.
func (w *Wire) Post(request remoting.Command) int32 {
	w.t.Helper()
	return w.PostAs(remoting.Head{}, request)
}

// PostAs writes a request with the flag and header form of head, and returns its opaque.
func (w *Wire) PostAs(head remoting.Head, request remoting.Command) int32 {
	w.t.Helper()
	w.opaque++
	head.Opaque = w.opaque
	w.Put(request.Append(nil, head))
	return w.opaque
}

// Hold posts a pull that may be held for longer than [Patience], and requires that it is: a later
// pull of the same queue is answered first.
func (w *Wire) Hold(topic string, offset int64, fields ...Fields) int32 {
	w.t.Helper()
	held := Fields{"sysFlag": PullCarriesFilter | PullMayBeHeld, "suspendTimeoutMillis": 25_000}
	opaque := w.Post(PullRequest(topic, offset, append([]Fields{held}, fields...)...))
	w.Answer(w.Post(PullRequest(topic, offset, append(fields, Fields{"sysFlag": PullCarriesFilter})...)))
	require.False(w.t, w.Answered(opaque), "the pull was not held")
	return opaque
}

func answers(opaque int32) func(*remoting.Frame) bool {
	return func(f *remoting.Frame) bool { return f.IsResponse() && f.Opaque == opaque }
}

// Answer waits for the response to a request.
func (w *Wire) Answer(opaque int32) Response {
	w.t.Helper()
	return w.take(answers(opaque))
}

// Answered tells whether a response came in ahead of those taken so far.
func (w *Wire) Answered(opaque int32) bool { return slices.ContainsFunc(w.unread, answers(opaque)) }

// Incoming waits for a request from the broker.
func (w *Wire) Incoming(code int32) Response {
	w.t.Helper()
	return w.take(func(f *remoting.Frame) bool { return !f.IsResponse() && f.Code == code })
}

// ExpectRefusal requires an error response or a closed connection.
func (w *Wire) ExpectRefusal() {
	w.t.Helper()
	frame, err := w.next()
	require.False(w.t, errors.Is(err, os.ErrDeadlineExceeded), "neither an answer nor a hang-up")
	require.NotErrorIs(w.t, err, remoting.ErrMalformed)
	if err == nil {
		require.Error(w.t, frame.Err())
	}
}

func (w *Wire) take(wanted func(*remoting.Frame) bool) Response {
	w.t.Helper()
	for {
		if i := slices.IndexFunc(w.unread, wanted); i >= 0 {
			frame := w.unread[i]
			w.unread = slices.Delete(w.unread, i, i+1)
			return Response{Frame: frame, t: w.t}
		}
		frame, err := w.next()
		require.NoError(w.t, err, "waiting for a frame")
		w.unread = append(w.unread, frame.Clone())
	}
}

func (w *Wire) next() (*remoting.Frame, error) {
	if err := w.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return nil, err
	}
	return w.frames.Next()
}
