package netio

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Conn is a client's connection. Its methods are safe on any goroutine, also after it has closed.
type Conn struct {
	server *Server
	socket gnet.Conn
	id     uint64
	remote netip.AddrPort
	own    bool        // made by Server.Connect
	closed atomic.Bool // changes under mu
	ctx    context.Context
	cancel context.CancelFunc

	// SignedBy is the last user to prove itself here.
	SignedBy atomic.Pointer[auth.Account]

	mayReceive func(remoting.Command) bool // set as the connection opens
	opaque     atomic.Int32                // of the last request to the client
	answers    wait.Answers[int32, *remoting.Frame]

	// Only the event loop touches these.
	session   Session // nil when the connection is over the limit, and stays only to be told so
	transport transport
	tunnel    *tunnel // nil without TLS
	ledger    ledger
	inbox     inbox
	writing   [][]byte
	vectors   [][]byte

	mu         sync.Mutex
	attended   bool // the loop is at this connection, or has been called to it
	released   bool // the loop will not come again
	held       charges
	writtenOff bool // after a panic nobody knows which calls will still finish, so none counts
	outbox     outbox
	activeAt   time.Duration // on the server's clock
	readAt     time.Duration
	patience   time.Duration // how long the next read may take, or 0 if none is owed
	resumed    []func()      // steps that wait for the loop
}

// ID is unique among the server's connections.
func (c *Conn) ID() uint64 { return c.id }

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() netip.AddrPort { return c.remote }

// Own tells whether the connection comes from [Server.Connect], and so from this process.
func (c *Conn) Own() bool { return c.own }

// Screen drops the notices that the client may not receive. It may be called only from [Handler.Open].
func (c *Conn) Screen(mayReceive func(remoting.Command) bool) { c.mayReceive = mayReceive }

// Closed tells whether the connection has closed, or is about to.
func (c *Conn) Closed() bool { return c.closed.Load() }

// Context is done once [Conn.Closed] is true.
func (c *Conn) Context() context.Context { return c.ctx }

// Close ends the connection, after one attempt to write what is in its outbox.
func (c *Conn) Close() {
	c.mu.Lock()
	c.markClosed()
	c.unlockAndWake()
}

func (c *Conn) closeFor(fault string) {
	if !c.Closed() {
		c.logAndClose(fault)
	}
}

func (c *Conn) logAndClose(fault string) {
	c.server.faults.Warn().Stringer("client", c.remote).Str("cause", fault).Msg("closing a connection")
	c.Close()
}

// markClosed frees the connection's share of the reply budget at once. The caller holds c.mu.
func (c *Conn) markClosed() {
	if c.closed.Load() {
		return
	}
	c.addUnsent(-c.outbox.unsent)
	c.closed.Store(true)
	c.cancel()
	c.answers.Close()
}

// unlockAndWake releases c.mu and calls the loop to this connection, unless it is coming anyway.
func (c *Conn) unlockAndWake() {
	attended := c.attended
	c.attended = true
	c.mu.Unlock()
	if !attended {
		c.server.wake(c.socket)
	}
}

func (c *Conn) wake() {
	c.mu.Lock()
	c.unlockAndWake()
}

// Finish queues a copy of encoded response frames, which may be none, and finishes these calls of the connection.
func (c *Conn) Finish(frames []byte, calls ...Call) {
	var done charges
	for i := range calls {
		done[calls[i].class] += int64(calls[i].charge)
	}
	c.post(frames, nil, done, 0)
}

// Notify sends the client a one-way request.
func (c *Conn) Notify(request remoting.Command) {
	if c.mayReceive != nil && !c.mayReceive(request) {
		return
	}
	if err := c.send(request, remoting.Head{Flag: remoting.FlagOneWay, Opaque: c.opaque.Add(1)}); err != nil {
		c.server.log.Error().Err(err).Stringer("client", c.remote).Int32("code", request.Code).Msg("a notice was not sent")
	}
}

// Request sends the client a request and waits for its response. It must not be called on an event loop.
func (c *Conn) Request(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	opaque := c.opaque.Add(1)
	waiter := c.answers.Expect(opaque)
	defer c.answers.Take(opaque)
	if err := c.send(request, remoting.Head{Opaque: opaque}); err != nil {
		return nil, err
	}
	select {
	case response, ok := <-waiter:
		if !ok {
			return nil, fmt.Errorf("client %s disconnected before it answered request %d", c.remote, request.Code)
		}
		return response, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for client %s to answer request %d: %w", c.remote, request.Code, ctx.Err())
	}
}

func (c *Conn) send(request remoting.Command, head remoting.Head) error {
	frame, err := encode(request, head)
	if err == nil {
		c.post(nil, frame, charges{}, 0)
	}
	return err
}
