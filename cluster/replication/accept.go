package replication

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
)

const acceptPause = 100 * time.Millisecond

// Accept runs serve among the workers for each connection to a port for peers, until ctx ends. A connection is a
// stranger until serve calls known. One over maxStrangers closes the oldest, so that idle ones keep no peer out.
func Accept(ctx context.Context, listener net.Listener, maxStrangers int, workers *sync.WaitGroup, serve func(conn net.Conn, known func())) {
	var waiting strangers
	defer waiting.keep(0)
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			wait.For(ctx, acceptPause) // out of descriptors, or closing
			continue
		}
		waiting.keep(maxStrangers - 1)
		waiting.add(conn)
		workers.Go(func() {
			defer waiting.remove(conn)
			serve(conn, func() { waiting.remove(conn) })
		})
	}
}

type strangers struct {
	mu    sync.Mutex
	conns []net.Conn // oldest first
}

func (s *strangers) add(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
}

// keep closes all but the newest n.
func (s *strangers) keep(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.conns) > n {
		_ = s.conns[0].Close()
		s.conns = slices.Delete(s.conns, 0, 1)
	}
}

func (s *strangers) remove(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other net.Conn) bool { return other == conn })
}
