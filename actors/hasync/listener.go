package hasync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// MaxStrangers is how many connections may be in their handshake at once. One more closes the oldest,
// so that idle ones cannot keep a replica out.
const MaxStrangers = 64

// Listen opens the port for followers, and returns its number.
func (r *Replica) Listen(addr netip.AddrPort) (uint16, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return 0, fmt.Errorf("opening haListenPort: %w", err)
	}
	context.AfterFunc(r.ctx, func() { _ = listener.Close() })
	r.workers.Go(func() { r.accept(listener) })
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

func (r *Replica) accept(listener net.Listener) {
	faults := r.o.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second})
	var strangers [MaxStrangers]context.CancelFunc
	for i := 0; r.ctx.Err() == nil; i = (i + 1) % len(strangers) {
		conn, err := listener.Accept()
		if err != nil {
			pause(r.ctx, reviewInterval) // out of descriptors, or closing
			continue
		}
		if strangers[i] != nil {
			strangers[i]()
		}
		handshake, evict := context.WithCancel(r.ctx)
		strangers[i] = evict
		r.workers.Go(func() {
			defer evict()
			defer func() { _ = conn.Close() }()
			if err := r.greet(handshake, conn); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) && r.ctx.Err() == nil {
				faults.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("a connection on the replication port ended")
			}
		})
	}
}

func (r *Replica) greet(handshake context.Context, raw net.Conn) error {
	spare := context.AfterFunc(handshake, func() { _ = raw.Close() })
	conn, err := replication.Open(raw, replication.Listener, r.o.Secret)
	if err != nil {
		return err
	}
	var hello replication.Hello
	if err := conn.Hear(&hello); err != nil {
		return err
	}
	spare()
	r.mu.Lock()
	m := r.master
	r.mu.Unlock()
	if m == nil || m.generation.Err() != nil {
		return conn.Say(replication.Refusal("it is not a master now"))
	}
	return m.serve(conn, hello)
}
