package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/cluster/ports"
)

// MaxStrangers is how many connections to a [Port] may be in their handshake at once.
const MaxStrangers = 64

const dialTimeout = time.Second

// Port is where followers reach a master.
type Port struct {
	Secret string
	// Serve takes a follower that has proved the secret. Its connection closes when Serve returns.
	Serve func(*Conn, Hello) error
	Log   zerolog.Logger
}

// Listen opens the port until ctx ends, and returns its number.
func (p Port) Listen(ctx context.Context, addr netip.AddrPort, workers *sync.WaitGroup) (uint16, error) {
	listener, err := ports.Bind(addr)
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	faults := p.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second})
	workers.Go(func() {
		Accept(ctx, listener, MaxStrangers, workers, func(socket net.Conn, known func()) {
			defer func() { _ = socket.Close() }()
			if err := p.greet(socket, known); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) && ctx.Err() == nil {
				faults.Warn().Err(err).Stringer("from", socket.RemoteAddr()).Msg("a connection on the replication port ended")
			}
		})
	})
	return ports.Of(listener), nil
}

func (p Port) greet(socket net.Conn, known func()) error {
	conn, err := Open(socket, Listener, p.Secret)
	if err != nil {
		return err
	}
	var hello Hello
	if err := conn.Hear(&hello); err != nil {
		return err
	}
	known()
	return p.Serve(conn, hello)
}

// Visit proves the secret to a master's [Port], and hangs up once talk returns or ctx ends.
func Visit(ctx context.Context, dial func(context.Context, string) (net.Conn, error), addr, secret string, talk func(context.Context, *Conn) error) error {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := dial(dialing, addr)
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := Open(socket, Dialer, secret)
	if err == nil {
		err = talk(ctx, conn)
	}
	if err != nil {
		return fmt.Errorf("master %s: %w", addr, err)
	}
	return nil
}
