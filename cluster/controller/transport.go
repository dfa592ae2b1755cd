package controller

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/apogee-mq/apogee/cluster/wait"
)

// A member's id, which is also its address to Raft, is its peer's name, this separator, and a random word that
// is made with its store. So a node that has lost its store is a stranger, whose vote does not count.
const idSeparator = "/"

func peerOf[T ~string](id T) string {
	peer, _, _ := strings.Cut(string(id), idSeparator)
	return peer
}

// stream gives Raft connections that have proved the secret and named the right member.
type stream struct {
	ctx      context.Context
	network  Network
	id       raft.ServerID
	accepted chan net.Conn
}

func (s *stream) deliver(conn net.Conn) error {
	select {
	case s.accepted <- conn:
		return nil
	case <-s.ctx.Done():
		return net.ErrClosed
	}
}

func (s *stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return s.tie(conn), nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *stream) Dial(id raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	conn, err := s.network.dial(ctx, peerOf(id))
	if err != nil {
		return nil, err
	}
	if err := within(ctx, conn, func() error {
		var answer response
		if err := errors.Join(write(conn, request{Raft: string(id)}), read(conn, &answer)); err != nil || answer.Error == "" {
			return err
		}
		return errors.New(answer.Error)
	}); err != nil {
		return nil, err
	}
	return s.tie(conn), nil
}

// tie closes a connection with the member, which Raft leaves to the other end.
func (s *stream) tie(conn net.Conn) net.Conn {
	return tiedConn{conn, context.AfterFunc(s.ctx, func() { _ = conn.Close() })}
}

type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

func (s *stream) Close() error    { return nil } // its context ends it
func (s *stream) Addr() net.Addr  { return s }
func (s *stream) Network() string { return "tcp" }
func (s *stream) String() string  { return string(s.id) }

// insistent repeats an append until it is answered. Raft itself would back off for up to ten seconds from a member
// that was down, and could commit nothing meanwhile if that member came back and another failed.
type insistent struct {
	*raft.NetworkTransport
	ctx    context.Context
	wanted func(to raft.ServerID, term uint64) bool
}

func (t insistent) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		if err == nil || !wait.For(t.ctx, ReportInterval) || !t.wanted(id, request.Term) {
			return err
		}
	}
}
