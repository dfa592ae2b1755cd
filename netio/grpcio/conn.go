package grpcio

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	// readers is how many of a connection's calls may read at once. Reading lets a whole request in, however large.
	readers = 2
	// framing is generous for what travels with a request: headers, pings and window updates.
	framing = 1 << 10
)

// Conn is a client's connection. It estimates how many of the bytes that it has read gRPC still holds.
type Conn struct {
	net.Conn
	SignedBy atomic.Pointer[auth.Account] // for the service to keep

	listener *listener
	remote   netip.AddrPort
	turns    chan struct{}

	mu      sync.Mutex
	unread  int64
	waiting int64 // calls that have not been decoded
	streams int64 // that may be reading at any time
	heard   bool
	closed  bool
}

func newConn(l *listener, socket net.Conn) *Conn {
	remote := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	return &Conn{Conn: socket, listener: l, remote: netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port()), turns: make(chan struct{}, readers)}
}

// address is how a call finds its connection.
type address struct {
	net.Addr
	conn *Conn
}

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return address{c.Conn.RemoteAddr(), c} }

// ConnOf returns the connection of a call's context.
func ConnOf(ctx context.Context) *Conn {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(address).conn
}

// Client is where the connection comes from.
func (c *Conn) Client() netip.AddrPort { return c.remote }

func (c *Conn) Read(b []byte) (int, error) {
	const handshakeRecord = 0x16
	n, err := c.Conn.Read(b)
	c.mu.Lock()
	first := !c.heard
	c.heard = true
	all := c.setUnread(c.unread + int64(n))
	c.mu.Unlock()
	if first && n > 0 && b[0] == handshakeRecord {
		c.CloseFor(remoting.Errorf(remoting.NoPermission, "it began a TLS handshake, and tlsMode is disabled"))
	} else if all > c.listener.cfg.MaxUnreadBytes {
		c.listener.evict()
	}
	return n, err
}

// setUnread needs c.mu. It returns the sum over all connections.
func (c *Conn) setUnread(unread int64) int64 {
	if c.closed {
		unread = 0
	}
	change := unread - c.unread
	c.unread = unread
	return c.listener.unread.Add(change)
}

func (c *Conn) held() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unread
}

// account changes the counts of calls, and writes off bytes that were decoded or that no call can still hold.
func (c *Conn) account(waiting, streams int64, decoded int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting, c.streams = c.waiting+waiting, c.streams+streams
	if decoded > 0 {
		most := c.waiting*streamWindow + (min(c.waiting, readers)+c.streams)*int64(c.listener.cfg.MaxRequestSize)
		c.setUnread(min(max(c.unread-int64(decoded), 0), most))
	}
}

// Decode reads the one request of a call, and returns its size.
func (c *Conn) Decode(ctx context.Context, decode func(any) error, request proto.Message) (size int, err error) {
	c.account(1, 0, 0)
	defer func() { c.account(-1, 0, size+framing) }()
	select {
	case c.turns <- struct{}{}:
	default:
		select {
		case c.turns <- struct{}{}:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	err = decode(request)
	<-c.turns
	return proto.Size(request), err
}

// Stream reads the next message of a stream that stays open.
func (c *Conn) Stream(stream grpc.ServerStream, message proto.Message) error {
	c.account(0, 1, 0)
	err := stream.RecvMsg(message)
	c.account(0, -1, proto.Size(message)+framing)
	return err
}

// CloseFor hangs up on a client, and reports why.
func (c *Conn) CloseFor(cause error) {
	c.listener.cfg.Refused(c.remote, cause)
	c.forget()
	go c.Conn.Close() // under TLS it writes
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (c *Conn) forget() {
	c.mu.Lock()
	c.closed = true
	c.setUnread(0)
	c.mu.Unlock()
	c.listener.leave(c)
}
