package supervise

import (
	"sync/atomic"

	"github.com/apogee-mq/apogee/netio/spawn"
)

// The states of a sender's offer to run an actor on its own goroutine.
const (
	notOffered = iota
	offered
	accepted
)

// dispatcher runs one actor's mailbox, which asks for one turn at a time.
type dispatcher struct {
	offer atomic.Int32
	turn  func()
}

// Schedule implements [actor.Dispatcher].
func (d *dispatcher) Schedule(turn func()) {
	if d.turn = turn; !d.offer.CompareAndSwap(offered, accepted) {
		spawn.Go(turn)
	}
}

// Throughput is how many messages an actor handles before it yields.
func (*dispatcher) Throughput() int { return 1024 }

// Hand is [Ref.Send], except that an idle actor runs on the caller's goroutine, which saves waking another.
// The caller must hold no lock, and be able to wait for whatever the actor does.
func (r *Ref) Hand(message any) {
	d := &r.dispatcher
	offering := d.offer.CompareAndSwap(notOffered, offered)
	r.Send(message)
	if offering && d.offer.Swap(notOffered) == accepted {
		d.turn()
	}
}
