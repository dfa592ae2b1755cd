package netio

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

// patience is long, since floods are slow under the race detector on a busy machine.
const patience = 90 * time.Second

// serveFunc is a handler whose sessions keep no state.
type serveFunc func(Call, *remoting.Frame)

func (f serveFunc) Open(*Conn) Session                 { return f }
func (f serveFunc) Serve(call Call, r *remoting.Frame) { f(call, r) }
func (serveFunc) EndRead()                             {}
func (serveFunc) Close()                               {}

func echo(call Call, request *remoting.Frame) { call.Reply(remoting.Command{Body: request.Body}) }

func listen(t testing.TB, cfg Config, handler Handler) *Server {
	t.Helper()
	cfg.Log, cfg.StallTimeout = zerolog.Nop(), cmp.Or(cfg.StallTimeout, time.Hour) // so that it closes nothing that another rule should
	s, err := Serve(cfg, handler, porttest.Listen(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// peer is a client that controls every byte.
type peer struct {
	net.Conn
	t      testing.TB
	frames *client.FrameReader
}

func dial(t testing.TB, s *Server) *peer {
	t.Helper()
	socket, err := net.Dial("tcp", s.Addr().String())
	require.NoError(t, err)
	require.NoError(t, socket.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = socket.Close() })
	return &peer{Conn: socket, t: t, frames: client.NewFrameReader(socket)}
}

func request(code, opaque int32, body []byte) []byte {
	return remoting.Command{Code: code, Body: body}.Append(nil, remoting.Head{Opaque: opaque})
}

// announce is the header of a request whose body is still to come.
func announce(code int32, bodySize int) []byte {
	var e remoting.Encoder
	e.Begin(nil, remoting.Head{Code: code}, "")
	return e.End(bodySize)
}

func (p *peer) send(b []byte) {
	p.t.Helper()
	_, err := p.Write(b)
	require.NoError(p.t, err)
}

func (p *peer) next() *remoting.Frame {
	p.t.Helper()
	frame, err := p.frames.Next()
	require.NoError(p.t, err)
	return frame
}

func (p *peer) call(code int32, body []byte) *remoting.Frame {
	p.t.Helper()
	p.send(request(code, 0, body))
	return p.next()
}

func (p *peer) awaitClose() {
	p.t.Helper()
	for {
		if _, err := p.frames.Next(); err != nil {
			require.False(p.t, errors.Is(err, os.ErrDeadlineExceeded), "the connection stayed open")
			return
		}
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond, what)
}

func (s *Server) connections() (n int) {
	s.eachConn(func(*Conn) { n++ })
	return n
}

func (s *Server) unfinishedBytes() int64 {
	s.unfinished.mu.Lock()
	defer s.unfinished.mu.Unlock()
	return s.unfinished.used
}

func requireBudgetsFree(t testing.TB, s *Server) {
	t.Helper()
	eventually(t, "every budget is given back", func() bool {
		return s.requests[sends].used.Load() == 0 && s.requests[pulls].used.Load() == 0 &&
			s.requests[control].used.Load() == 0 && s.replies.used.Load() == 0 && s.unfinishedBytes() == 0
	})
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}
