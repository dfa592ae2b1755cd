package load

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
)

// startConsumers shares each broker's queues among its connections, and consumes each share in the group.
func (r *run) startConsumers(ctx context.Context, group *errgroup.Group, hold time.Duration, consumer func(*wire, *broker, []*queue) func() error) error {
	for _, b := range r.brokers {
		n := min(r.Connections, len(b.reads))
		for i := range n {
			addr := b.addr
			if r.OverGRPC && r.pops {
				addr = r.GRPC
			}
			w, err := r.dial(ctx, addr, hold)
			if err != nil {
				return err
			}
			group.Go(consumer(w, b, b.reads[i*len(b.reads)/n:(i+1)*len(b.reads)/n]))
		}
	}
	return nil
}

// withConsumers does work while consumers wait on every queue.
func (r *run) withConsumers(ctx context.Context, work func(context.Context) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := r.startConsumers(ctx, group, pullHold, func(w *wire, b *broker, queues []*queue) func() error {
			consume := r.newFollower(w, b, queues)
			return func() error {
				if err := consume(); !errors.Is(err, net.ErrClosed) {
					return err
				}
				return nil
			}
		})
		if err == nil {
			err = work(ctx)
		}
		if err == nil {
			hangUp()
		}
		return err
	})
	return group.Wait()
}

func (r *run) newFollower(w *wire, b *broker, queues []*queue) func() error {
	if r.pops {
		p := &popper{wire: w, broker: b, queues: queues, latency: r.received.histogram()}
		r.poppers = append(r.poppers, p)
		if r.OverGRPC {
			return (&grpcReceiver{popper: p}).receive
		}
		return p.pop
	}
	return (&puller{wire: w, queues: queues, follow: true, latency: r.received.histogram()}).pull
}

// awaitDeliveries returns once all that is expected has come and nothing more follows, or once
// deliveries have stopped for the timeout. The audit tells what is missing.
func (r *run) awaitDeliveries(ctx context.Context) error {
	expected, linger, patience := r.expected(), 200*time.Millisecond, r.Timeout
	if r.Chaos {
		linger = time.Second
	}
	if r.pops && r.Paced {
		// Long enough for an acknowledged message to come back, if it wrongly does.
		linger, patience = 2*r.Invisible, patience+2*r.Invisible
	}
	lastDue := max(r.now(), r.commonDue, r.sent.end()+r.timerDelay())
	for {
		quiet := r.now() - max(lastDue, r.received.end())
		if quiet > patience || quiet > linger && r.received.messages.Load() >= expected {
			return nil
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// drain reads every queue to its end.
func (r *run) drain(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return r.startConsumers(ctx, group, 0, func(w *wire, _ *broker, queues []*queue) func() error {
			return (&puller{wire: w, queues: queues, latency: r.received.histogram()}).pull
		})
	})
	return group.Wait()
}

// readBack reads what has not been read yet. A broker may index a message after acknowledging it,
// so it counts as lost only when nothing new has come for the timeout.
func (r *run) readBack(ctx context.Context) error {
	defer r.watch("check", &r.received, nil)()
	for start := r.now(); ; {
		if err := r.drain(ctx); err != nil {
			return err
		}
		if r.audit().Lost == 0 || r.now()-max(start, r.received.end()) > r.Timeout {
			return nil
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}
