package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// TLS says how a port is shared between TLS and plain text. The zero value is plain text alone.
type TLS struct {
	Config   *tls.Config
	Required bool
}

// RemarkTLSRequired is what a client is told before its plain connection is closed.
const RemarkTLSRequired = "this server accepts only TLS connections (tlsMode=enforcing)"

// transport is what a connection's first byte made of it.
type transport uint8

const (
	undecided transport = iota
	plainText
	encrypted
	barred // plain text, and stays only to be told that it must not be
)

func (c *Conn) chooseTransport(data []byte) {
	const handshakeRecord = 0x16 // as the start of a frame's length, far over the limit
	switch first, policy := data[0], c.server.cfg.TLS; {
	case beginsHTTP2(data):
		c.transport = barred
		c.closeFor(c.faultOfGRPC())
	case first == handshakeRecord && policy.Config == nil:
		c.transport = barred
		c.closeFor("it began a TLS handshake, and tlsMode is disabled")
	case first == handshakeRecord:
		c.transport, c.tunnel = encrypted, newTunnel(refusingHTTP2(policy.Config))
		go c.shakeHands()
	case policy.Required:
		c.transport = barred
		c.server.faults.Warn().Stringer("client", c.remote).Msg("refusing a connection without TLS, since tlsMode is enforcing")
		c.mu.Lock()
		c.ledger.refusal = &remoting.Error{Status: remoting.NoPermission, Remark: RemarkTLSRequired}
		c.mu.Unlock()
	default:
		c.transport = plainText
	}
}

// shakeHands keeps signatures and certificate files off the event loop.
func (c *Conn) shakeHands() {
	ctx, cancel := context.WithTimeout(context.Background(), min(HandshakeTimeout, c.server.cfg.StallTimeout))
	defer cancel()
	switch err := c.tunnel.handshake(ctx, c.wake); {
	case err == nil:
		c.wake()
	case errors.Is(err, context.DeadlineExceeded):
		c.closeFor("its TLS handshake stalled")
	case errors.Is(err, net.ErrClosed):
		c.Close()
	// The client has been sent an alert, and may have hung up already.
	case errors.Is(err, errGRPC):
		c.logAndClose(c.faultOfGRPC())
	default:
		c.logAndClose("its TLS handshake failed: " + err.Error())
	}
}

// decrypt returns, in a pooled buffer, the plain text that the bytes complete.
func (c *Conn) decrypt(data []byte) (plain []byte) {
	const recordSize = 16 << 10 // one may have begun in an earlier read
	t := c.tunnel
	if !t.feed(data) || len(t.in) == 0 && t.drained {
		return nil
	}
	plain = byteslice.Get(len(t.in) + recordSize)[:0]
	for {
		plain = slices.Grow(plain, 1)
		n, err := t.conn.Read(plain[len(plain):cap(plain)])
		if plain = plain[:len(plain)+n]; err == nil {
			continue
		}
		if t.in, t.drained = nil, true; errors.Is(err, io.EOF) {
			t.ended = true // what came before it is still served
		} else if !errors.Is(err, errWouldBlock) {
			c.closeFor("its TLS stream is broken: " + err.Error())
		}
		return plain
	}
}

// encrypt replaces c.writing with what TLS has to send, and tells whether the connection is to close after that.
func (c *Conn) encrypt(closing bool) bool {
	t, growth := c.tunnel, 0
	closing = closing || t.ended
	for _, chunk := range c.writing {
		growth -= len(chunk)
		if !t.open {
			continue // a client that has asked nothing is owed nothing
		}
		if _, err := t.conn.Write(chunk); err != nil {
			closing = true
		}
	}
	if closing && t.open {
		_ = t.conn.CloseWrite() // a courtesy
	}
	c.writing = t.takeOutput(recycle(c.writing))
	for _, chunk := range c.writing {
		growth += len(chunk)
	}
	if growth != 0 {
		c.mu.Lock()
		c.addUnsent(int64(growth))
		deaf := c.outbox.unsent > 2*c.server.replies.limit // TLS answers some records by itself
		c.mu.Unlock()
		if deaf {
			c.closeFor(faultNotReading)
		}
	}
	return closing
}
