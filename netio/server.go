// Package netio serves Remoting on gnet's event loops: it frames requests, admits them, and coalesces replies.
//
// Memory is bounded by budgets, which are enforced here, where a client can still be told: a request
// over its budget is answered 14 and never reaches the [Handler]. Clients that stall or stop reading
// pay for it themselves. A panic in the handler closes one connection.
package netio

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	readBufferSize = 256 << 10
	maxLoops       = 16
)

// Server listens on one or more addresses, which share its handler and its budgets.
type Server struct {
	cfg         Config
	handler     Handler
	log, faults zerolog.Logger // clients cause faults, so that log is rationed
	started     time.Time
	listeners   []*net.TCPListener
	loops       *gnet.Client // gnet's name for loops without an acceptor
	frames      sync.Pool
	lastID      atomic.Uint64

	requests   [classes]budget
	replies    budget
	unfinished unfinishedFrames

	draining   atomic.Bool
	backlogged chan struct{}
	closing    chan struct{}
	workers    sync.WaitGroup
	closeOnce  func() error

	// gnet wakes a loop by writing to a descriptor, which after a stop may belong to some file.
	running sync.RWMutex
	stopped bool

	mu     sync.Mutex
	conns  map[*Conn]bool // false for those over the limit
	served int
}

// Serve starts serving on the listeners, which become the server's to close.
func Serve(cfg Config, handler Handler, listeners ...*net.TCPListener) (*Server, error) {
	s := &Server{
		cfg: cfg.withDefaults(), handler: handler, listeners: listeners, started: time.Now(),
		log: cfg.Log, faults: cfg.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}),
		frames:     sync.Pool{New: func() any { return new(remoting.Frame) }},
		backlogged: make(chan struct{}, 1), closing: make(chan struct{}), conns: map[*Conn]bool{},
	}
	s.closeOnce = sync.OnceValue(s.stop)
	s.sizeBudgets()
	if err := s.start(); err != nil {
		s.closeListeners()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() (err error) {
	s.loops, err = gnet.NewClient(&events{},
		gnet.WithNumEventLoop(min(max(runtime.GOMAXPROCS(0)/2, 1), maxLoops)),
		gnet.WithReadBufferCap(readBufferSize), gnet.WithWriteBufferCap(minChunkSize), gnet.WithLogger(loopLog{s.log}))
	if err == nil {
		err = s.loops.Start()
	}
	if err != nil {
		return fmt.Errorf("starting the event loops: %w", err)
	}
	for _, listener := range s.listeners {
		for range acceptors {
			s.workers.Go(func() { s.accept(listener) })
		}
	}
	s.workers.Go(s.watch)
	return nil
}

// Addr is the address of the first listener.
func (s *Server) Addr() netip.AddrPort { return addrPortOf(s.listeners[0].Addr()) }

// Drain refuses requests from now on. It returns once every call is finished and its reply written, or ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.draining.Store(true)
	await := func(done func() bool) {
		for !done() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	var conns []*Conn
	s.eachConn(func(c *Conn) { conns = append(conns, c) })
	for _, c := range conns {
		await(c.drained)
	}
	for k := range classes { // the calls of connections that have closed
		await(func() bool { return s.requests[k].used.Load() == 0 })
	}
}

func (c *Conn) drained() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A read under way may admit more, unless it has seen the flag.
	return c.Closed() || (!c.attended || c.ledger.refusal != nil) && c.held == charges{} && c.outbox.unsent == 0
}

// Close stops listening and closes every connection. When it returns, each session has been closed.
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) stop() error {
	close(s.closing)
	s.closeListeners()
	s.workers.Wait()
	s.running.Lock()
	s.stopped = true
	s.running.Unlock()
	return s.loops.Stop()
}

func (s *Server) closeListeners() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

func (s *Server) wake(socket gnet.Conn) {
	s.running.RLock()
	defer s.running.RUnlock()
	if s.stopped {
		return
	}
	if err := socket.Wake(nil); err != nil {
		s.log.Error().Err(err).Msg("an event loop could not be woken")
	}
}

func (s *Server) eachConn(visit func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		visit(c)
	}
}
