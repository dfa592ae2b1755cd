// Package client speaks Remoting to name servers and brokers, Apogee's or RocketMQ's.
//
// A [Conn] and a [Cluster] are safe for concurrent use, and the frames that they return own their bytes.
package client

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Conn is one connection, on which calls are pipelined. It ignores requests from the server.
type Conn struct {
	socket      net.Conn
	credentials auth.Credentials
	queued      chan struct{}
	done        chan struct{}
	loops       sync.WaitGroup
	answers     wait.Answers[int32, *remoting.Frame]

	mu     sync.Mutex
	unsent []byte
	opaque int32
	err    error
}

// NewConn takes a socket over, and signs every request with the credentials.
func NewConn(socket net.Conn, credentials auth.Credentials) *Conn {
	c := &Conn{socket: socket, credentials: credentials, queued: make(chan struct{}, 1), done: make(chan struct{})}
	c.loops.Go(func() { c.fail(c.readResponses()) })
	c.loops.Go(func() { c.fail(c.writeRequests()) })
	return c
}

// Call sends a request and waits for its response. A refusal is not an error: see [remoting.Frame.Err].
func (c *Conn) Call(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	opaque, response, err := c.enqueue(c.credentials.Sign(request))
	if err != nil {
		return nil, err
	}
	select {
	case frame := <-response:
		return frame, nil
	case <-c.done:
		if len(response) > 0 {
			return <-response, nil
		}
		return nil, c.err
	case <-ctx.Done():
		c.answers.Take(opaque)
		return nil, fmt.Errorf("waiting for %s to answer request %d: %w", c.socket.RemoteAddr(), request.Code, ctx.Err())
	}
}

// Done is closed once the connection has failed or been closed.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close fails the calls that wait.
func (c *Conn) Close() {
	c.fail(net.ErrClosed)
	c.loops.Wait()
}

func (c *Conn) enqueue(request remoting.Command) (opaque int32, response <-chan *remoting.Frame, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return 0, nil, c.err
	}
	c.opaque++
	unsent := request.Append(c.unsent, remoting.Head{Opaque: c.opaque})
	if size := len(unsent) - len(c.unsent); size > remoting.MaxFrameSize {
		return 0, nil, fmt.Errorf("a request of %d bytes is over the frame limit of %d", size, remoting.MaxFrameSize)
	}
	c.unsent, response = unsent, c.answers.Expect(c.opaque)
	select {
	case c.queued <- struct{}{}:
	default:
	}
	return c.opaque, response, nil
}

func (c *Conn) readResponses() error {
	for frames := NewFrameReader(c.socket); ; {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		if !frame.IsResponse() {
			continue
		}
		if waiter := c.answers.Take(frame.Opaque); waiter != nil {
			waiter <- frame.Clone()
		}
	}
}

func (c *Conn) writeRequests() error {
	const keptBufferSize = 1 << 20
	var batch []byte
	for {
		select {
		case <-c.queued:
		case <-c.done:
			return net.ErrClosed
		}
		c.mu.Lock()
		batch, c.unsent = c.unsent, batch[:0]
		c.mu.Unlock()
		if _, err := c.socket.Write(batch); err != nil {
			return err
		}
		if cap(batch) > keptBufferSize {
			batch = nil
		}
	}
}

func (c *Conn) fail(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = fmt.Errorf("the connection to %s ended: %w", c.socket.RemoteAddr(), cause)
		close(c.done)
		_ = c.socket.Close()
	}
}

func (c *Conn) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
