package netio

import (
	"errors"
	"fmt"
	"net"
	"runtime/debug"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/spawn"
)

// Call is an admitted request. It holds a share of a budget until [Call.Reply], [Call.Fail],
// [Call.ReplyBulk] or [Conn.Finish] finishes it, even after its connection has closed.
type Call struct {
	conn   *Conn
	head   remoting.Head
	charge int32
	class  class
}

// Conn is the connection that the request came on.
func (c Call) Conn() *Conn { return c.conn }

// Head is the request's head.
func (c Call) Head() remoting.Head { return c.head }

// Reply finishes the call with a response, unless the request was one-way.
func (c Call) Reply(response remoting.Command) {
	if c.head.IsOneWay() {
		c.conn.Finish(nil, c)
		return
	}
	frame, err := encode(response, c.head.Response(response.Code))
	if err != nil {
		c.Fail(err)
		return
	}
	c.ReplyBulk(nil, frame, 0)
}

// Fail finishes the call with the error's status and text. A nil error is a bare success.
func (c Call) Fail(err error) {
	response := remoting.Command{Code: remoting.StatusOf(err)}
	if err != nil {
		response.Remark = err.Error()
		c.Report(err)
	}
	c.Reply(response)
}

// Report tells [Config.Failed] of a failure whose response the caller encodes itself.
func (c Call) Report(err error) {
	if failed := c.conn.server.cfg.Failed; failed != nil {
		failed(c.conn.remote, c.head.Code, err)
	}
}

// Reserve sets room aside for a large reply, before it is read from the store. False means that too
// much is unsent for now, which is no fault: the client should be made to ask again.
func (c Call) Reserve(bytes int) bool {
	for {
		reserved, modest := c.conn.reserve(int64(bytes))
		if reserved || !modest || !c.conn.server.closeWorstReader(deafAfter) {
			return reserved
		}
	}
}

// Unreserve gives back what [Call.Reserve] set aside.
func (c Call) Unreserve(bytes int) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.conn.addReserved(-int64(bytes))
}

// ReplyBulk finishes the call with an encoded header, which it copies, and a body, which it takes over
// and returns to [byteslice]. It gives back the reserved bytes.
func (c Call) ReplyBulk(header, body []byte, reserved int) {
	if c.head.IsOneWay() {
		header, body = nil, body[:0]
	}
	var done charges
	done[c.class] = int64(c.charge)
	c.conn.post(header, body, done, int64(reserved))
}

// Go serves a call with a handler that may block, on a goroutine of its own and a copy of the request.
func Go(call Call, request *remoting.Frame, serve func(*remoting.Frame) (remoting.Command, error)) {
	request = request.Clone()
	call.attempt(func() error {
		response, err := serve(request)
		if err == nil {
			call.Reply(response)
		}
		return err
	})
}

// Detour runs a check that may block, on a goroutine of its own and a copy of the request. If the request
// passes, next serves it on the event loop, after any that have arrived meanwhile.
func Detour(call Call, request *remoting.Frame, check func(*remoting.Frame) error, next Session) {
	request = request.Clone()
	call.attempt(func() error {
		if err := check(request); err != nil {
			return err
		}
		c := call.conn
		c.mu.Lock()
		defer c.unlockAndWake()
		if c.released {
			return net.ErrClosed
		}
		c.resumed = append(c.resumed, func() { next.Serve(call, request) })
		return nil
	})
}

// attempt runs work on a goroutine of its own, and fails the call if it returns an error or panics.
func (c Call) attempt(work func() error) {
	spawn.Go(func() {
		err := errInternal
		defer func() {
			if reason := recover(); reason != nil {
				c.conn.logPanic(reason, "a request's handler failed")
			}
			if err != nil {
				c.Fail(err)
			}
		}()
		err = work()
	})
}

var errInternal = errors.New("the server failed on this request; its log has the cause")

func (c *Conn) logPanic(reason any, message string) {
	c.server.log.Error().Stringer("client", c.remote).Str("error", fmt.Sprint(reason)).Bytes("stack", debug.Stack()).Msg(message)
}

// encode returns a frame in a pooled buffer.
func encode(command remoting.Command, head remoting.Head) ([]byte, error) {
	const usualHeaderSize = 512
	frame := command.Append(byteslice.Get(usualHeaderSize + len(command.Body))[:0], head)
	if len(frame) > remoting.MaxFrameSize {
		return nil, remoting.Errorf(remoting.SystemError, "%d bytes do not fit in a frame, whose limit is %d", len(frame), remoting.MaxFrameSize)
	}
	return frame, nil
}
