package netio

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"sync"
	"time"
)

// maxEarlyInput is how much may wait for the handshake before the loop does too. A client may send
// as soon as its own part is done, and an event loop cannot stop reading.
const maxEarlyInput = 256 << 10

// errWouldBlock is a timeout because that is the one error after which crypto/tls reads on.
var errWouldBlock = os.ErrDeadlineExceeded

// tunnel runs TLS over bytes that the event loop reads and writes, so that all else about a connection is the same
// with and without it. The handshake has a goroutine, for which reads block; afterwards all happens on the loop.
type tunnel struct {
	conn *tls.Conn

	// Only the event loop touches these.
	open    bool // the loop has seen the handshake succeed, and so owns in
	drained bool // conn holds no whole record
	ended   bool // the client has said goodbye

	mu      sync.Mutex
	changed sync.Cond
	stage   stage
	in      []byte
	out     outbox
	written func() // during the handshake
}

type stage uint8

const (
	shaking stage = iota
	established
	abandoned
)

func newTunnel(config *tls.Config) *tunnel {
	t := &tunnel{}
	t.changed.L, t.conn = &t.mu, tls.Server(t, config)
	return t
}

func (t *tunnel) handshake(ctx context.Context, written func()) error {
	t.written = written
	err := t.conn.HandshakeContext(ctx)
	if t.written = nil; err == nil {
		t.leaveHandshake(established)
	} else {
		t.hangUp()
	}
	return err
}

func (t *tunnel) leaveHandshake(next stage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stage == shaking {
		t.stage = next
		t.changed.Broadcast()
	}
}

// hangUp ends a handshake that is under way, if there is a tunnel.
func (t *tunnel) hangUp() {
	if t != nil {
		t.leaveHandshake(abandoned)
	}
}

// feed takes what the loop has read, and tells whether the loop is to decrypt it, as it then must at once.
func (t *tunnel) feed(data []byte) bool {
	if t.open {
		t.in = data
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stage != abandoned {
		t.in = append(t.in, data...)
		t.changed.Broadcast()
	}
	for t.stage == shaking && len(t.in) > maxEarlyInput {
		t.changed.Wait()
	}
	t.open = t.stage == established
	return t.open
}

// awaitsLoop tells whether the handshake has ended unseen, if there is a tunnel.
func (t *tunnel) awaitsLoop() bool {
	if t == nil || t.open {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stage == established
}

// takeOutput swaps the pooled chunks that are to be sent for an empty list.
func (t *tunnel) takeOutput(empty [][]byte) (chunks [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	chunks, t.out.chunks = t.out.chunks, empty
	return chunks
}

// The rest is the [net.Conn] under conn.

func (t *tunnel) Read(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.stage == shaking && len(t.in) == 0 {
		t.changed.Wait()
	}
	switch {
	case t.stage == abandoned:
		return 0, net.ErrClosed
	case len(t.in) == 0:
		return 0, errWouldBlock
	}
	n := copy(b, t.in)
	t.in = t.in[n:]
	t.changed.Broadcast()
	return n, nil
}

func (t *tunnel) Write(b []byte) (int, error) {
	t.mu.Lock()
	t.out.copyIn(b)
	t.mu.Unlock()
	if t.written != nil {
		t.written()
	}
	return len(b), nil
}

func (t *tunnel) Close() error {
	t.hangUp()
	return nil
}

func (*tunnel) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*tunnel) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*tunnel) SetDeadline(time.Time) error      { return nil }
func (*tunnel) SetReadDeadline(time.Time) error  { return nil }
func (*tunnel) SetWriteDeadline(time.Time) error { return nil }
