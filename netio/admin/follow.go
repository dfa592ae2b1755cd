package admin

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// followRound is how long a pull waits for a message, and how often the route is looked at again.
const followRound = 3 * time.Second

// Follow hands over each new wanted message until ctx ends, take returns an error or the user is refused. It takes up
// queues that are added, and goes on after a restart or a failover. It tells trouble once for each outage.
func (r *Reader) Follow(ctx context.Context, take func(*Message) error, trouble func(error)) error {
	f := follower{Reader: r, take: take, trouble: trouble, places: map[queueName]*place{}}
	defer f.pulling.Wait()
	ctx, f.stop = context.WithCancelCause(ctx)
	defer f.stop(nil)
	for cursors := r.cursors; ; {
		f.adopt(ctx, cursors)
		if !wait.For(ctx, followRound) {
			return context.Cause(ctx)
		}
		var err error
		if cursors, err = r.findQueues(ctx); err != nil {
			f.fail(ctx, err)
		}
	}
}

type follower struct {
	*Reader
	stop    context.CancelCauseFunc
	pulling sync.WaitGroup

	mu       sync.Mutex // also held while take or trouble runs
	take     func(*Message) error
	trouble  func(error)
	troubled bool
	places   map[queueName]*place
}

type queueName struct {
	broker string
	id     int32
}

// place is where a queue is served at present. The goroutine that pulls it keeps the offset.
type place struct {
	broker Broker
	routed bool
}

func (f *follower) adopt(ctx context.Context, cursors []*cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.places {
		p.routed = false
	}
	for _, q := range cursors {
		name := queueName{q.broker.Name, q.queueID}
		if f.places[name] == nil {
			p := &place{}
			f.places[name] = p
			f.pulling.Go(func() { f.pullForever(ctx, *q, p) })
		}
		*f.places[name] = place{q.broker, true}
	}
}

func (f *follower) pullForever(ctx context.Context, q cursor, p *place) {
	for ctx.Err() == nil {
		f.mu.Lock()
		now := *p
		f.mu.Unlock()
		if q.broker = now.broker; now.routed {
			messages, next, err := f.pull(ctx, &q, q.next, math.MaxInt32, followRound)
			if q.next = next; err == nil {
				f.deliver(ctx, messages)
				continue
			}
			f.fail(ctx, err)
		}
		wait.For(ctx, followRound/6)
	}
}

func (f *follower) deliver(ctx context.Context, messages []*Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.troubled = f.troubled && len(messages) == 0
	for _, m := range messages {
		if ctx.Err() == nil {
			if err := f.take(m); err != nil {
				f.stop(err)
			}
		}
	}
}

func (f *follower) fail(ctx context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case remoting.StatusOf(err) == remoting.NoPermission:
		f.stop(err)
	case !f.troubled && ctx.Err() == nil:
		f.troubled = true
		f.trouble(err)
	}
}
