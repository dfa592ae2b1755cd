package netio

import (
	"time"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// events is what gnet's loops call.
type events struct{ gnet.BuiltinEventEngine }

func (*events) OnOpen(socket gnet.Conn) ([]byte, gnet.Action) {
	c := socket.Context().(*Conn)
	c.socket = socket
	c.open()
	return nil, c.visit(nil)
}

func (*events) OnTraffic(socket gnet.Conn) gnet.Action {
	c := socket.Context().(*Conn)
	data, _ := socket.Next(-1) // all of the loop's buffer, so gnet keeps no input
	return c.visit(data)
}

func (*events) OnClose(socket gnet.Conn, _ error) gnet.Action {
	socket.Context().(*Conn).release()
	return gnet.None
}

func (c *Conn) open() {
	defer c.contain()
	if c.server.enter(c) {
		c.session = c.server.handler.Open(c)
	}
}

// visit is the loop's turn at the connection: it serves what was read, if anything, and writes the outbox.
func (c *Conn) visit(data []byte) gnet.Action {
	now, in := c.server.now(), &c.inbox
	hadPartial := len(in.partial) > 0
	if c.transport == undecided && len(data) > 0 {
		c.chooseTransport(data)
	}
	heard := len(data) > 0
	if c.tunnel != nil {
		data = c.decrypt(data)
		defer byteslice.Put(data)
	}

	c.mu.Lock()
	c.attended = true
	c.observeBacklog(0, now)
	c.settle()
	silentFor, resumed := now-c.readAt, c.resumed
	c.resumed = nil
	c.mu.Unlock()

	evicted := in.evicted.Load() && in.evicted.Swap(false)
	if evicted {
		c.evict(silentFor)
	}
	if len(data) > 0 || len(resumed) > 0 {
		c.read(resumed, data)
	}
	if (evicted || len(data) > 0) && (hadPartial || len(in.partial) > 0) {
		c.server.unfinished.update(c)
	}

	c.mu.Lock()
	c.settle()
	if (heard || len(data) > 0) && c.session != nil {
		c.activeAt, c.readAt, c.patience = now, now, in.patience(c.server.cfg.StallTimeout)
	}
	c.writing, c.outbox.chunks = c.outbox.chunks, c.writing
	c.attended = false
	closed, more := c.Closed(), len(c.resumed) > 0
	c.mu.Unlock()
	if more || in.evicted.Load() || c.tunnel.awaitsLoop() { // since this visit began, when nobody could wake it
		c.wake()
	}

	if c.tunnel != nil {
		closed = c.encrypt(closed)
	}
	if len(c.writing) > 0 {
		c.write(now)
	}
	if closed {
		return gnet.Close
	}
	return gnet.None
}

func (c *Conn) read(resumed []func(), data []byte) {
	defer c.contain()
	for _, step := range resumed {
		c.inbox.served = true
		step()
	}
	frame := c.server.frames.Get().(*remoting.Frame)
	if err := c.consume(data, frame); err != nil {
		c.closeFor(err.Error())
	}
	c.server.frames.Put(frame)
	if c.inbox.served {
		c.inbox.served = false
		c.session.EndRead()
	}
}

// release frees all that a closed socket held.
func (c *Conn) release() {
	defer c.contain()
	c.mu.Lock()
	c.markClosed()
	c.attended = true // for good
	c.outbox.chunks = recycle(c.outbox.chunks)
	resumed := c.resumed
	c.resumed, c.released = nil, true
	c.mu.Unlock()

	c.tunnel.hangUp()
	if len(resumed) > 0 {
		c.read(resumed, nil)
	}
	c.inbox.drop()
	c.server.unfinished.update(c)
	c.server.leave(c)
	if c.session != nil {
		c.session.Close()
	}
}

// contain is deferred around the handler's code, so that a panic there costs one connection and not the process.
func (c *Conn) contain() {
	reason := recover()
	if reason == nil {
		return
	}
	c.logPanic(reason, "a connection's handler failed, and the connection is closed")
	c.mu.Lock()
	c.book(c.held, -1)
	c.addReserved(-c.outbox.reserved)
	c.writtenOff = true
	c.markClosed()
	c.unlockAndWake()
}

// now is the server's clock, which only goes forward.
func (s *Server) now() time.Duration { return time.Since(s.started) }

// loopLog takes gnet's log, without its chatter.
type loopLog struct{ log zerolog.Logger }

func (loopLog) Debugf(string, ...any)               {}
func (loopLog) Infof(string, ...any)                {}
func (l loopLog) Warnf(format string, args ...any)  { l.log.Warn().Msgf(format, args...) }
func (l loopLog) Errorf(format string, args ...any) { l.log.Error().Msgf(format, args...) }
func (l loopLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
