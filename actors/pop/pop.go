// Package pop hands messages out one by one, and hands them out again unless they are acknowledged in time.
//
// Nothing is copied: [state.Pops] remembers the deliveries, and a redelivery reads the original. Each pop, ack and
// extension is one entry, and is answered once that is applied. One decider orders them all; the reading is done
// beside it, in rounds, one at a time for each group and topic.
package pop

import (
	"context"
	"iter"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Limits on pops.
const (
	MaxMessages      = 32
	MaxInvisible     = 400 * 24 * time.Hour
	MaxAttemptIDSize = 256
	MaxWaiting       = 4096    // alike requests of a group, on one queue or on any
	MaxUnacked       = 4 << 20 // of a group in one queue; beyond it only redeliveries are handed out
)

// propertyReceipt is where the Java client keeps a receipt. It would prefer a stored one to its own.
const propertyReceipt = "POP_CK"

// Request asks for messages that no other member of the group has.
type Request struct {
	Group, Topic           string
	QueueID                int32 // or [messages.AnyQueue]
	MaxMessages            int
	Invisible              time.Duration
	Wait                   time.Duration // for a message, if there is none; cut to [broker.MaxHold]
	FromLast               bool          // where a group that is new to a queue starts
	FilterType, Expression string
	// Ordered takes nothing from a queue while an earlier batch is hidden.
	Ordered bool
	// Whole brings an ordered batch back from its first unacknowledged message on, with later ones that were acknowledged.
	Whole bool
	// AttemptID gets an ordered pop the same batch again, for a client that never saw the reply.
	AttemptID string
	// Asker, if set, is done once the receiver is gone. The wait then ends at once.
	Asker context.Context
	// Reader, with [messages.AnyQueue], takes from that client's lite topics instead of the topic's own queues. It is ordered.
	Reader   string
	Receiver Receiver
}

// Result answers a [Request]. A record's receipt is its queue, its offset and PoppedAt.
type Result struct {
	PoppedAt int64  // in epoch milliseconds
	Rest     int64  // messages that have never been handed out, in the queues that were looked at
	Records  []byte // from gnet's byteslice pool, where the receiver returns it; those of a queue are together and ascending
	Reserved int    // the receiver's to give back
	Ready    bool   // the answer to [Service.Await]
}

// Receiver takes the answer to a [Request]: exactly one Deliver or Fail. No method may block.
type Receiver interface {
	// Reserve asks for room for records before they are read. Unreserve gives it back unused.
	Reserve(bytes int) bool
	Unreserve(bytes int)
	// Gone keeps messages from a client that has hung up.
	Gone() bool
	Deliver(Result)
	Fail(error)
}

// Service is a broker's pops. Its methods do not block unless they say so.
type Service struct {
	broker *broker.Broker
	ref    *supervise.Ref
}

// Start starts the decider, while the broker starts.
func Start(b *broker.Broker) *Service {
	b.AddRule(func(d *messages.Draft) error {
		if d.Properties.Get(propertyReceipt) != nil {
			d.Properties = d.Properties.Without(propertyReceipt)
		}
		return nil
	}, propertyReceipt)
	watched := entry.KindSet(0).With(entry.ResetOffsets).With(entry.PutGroup).With(entry.DeleteGroup)
	s := &Service{b, decider.Spawn(b.Tree, b.Journal, "pop", watched, func(ctx *decider.Context) decider.Core {
		return &core{Context: ctx, broker: b, lines: map[lineKey]*line{}}
	})}
	b.Journal.Observe(liteWatcher{s.ref})
	return s
}

// Stop fails the requests that are left, and waits for the decider.
func (s *Service) Stop() {
	halted := make(halt)
	s.ref.Send(halted)
	<-halted
	s.ref.Stop()
}

// Pop serves a request.
func (s *Service) Pop(r Request) {
	if r.Invisible < time.Millisecond || r.Invisible > MaxInvisible {
		r.Receiver.Fail(badInvisible(r.Invisible, time.Millisecond))
		return
	}
	s.admit(&waiter{Request: r}, func(w *waiter) { s.ref.Send(w) })
}

// Await waits until a pop would be worth making, and takes nothing.
func (s *Service) Await(r Request) {
	r.MaxMessages = 1
	s.admit(&waiter{Request: r, watching: true}, func(w *waiter) { s.ref.Send(w) })
}

// Peek reads what a pop would get, and takes nothing. It does not wait.
func (s *Service) Peek(r Request) {
	s.admit(&waiter{Request: r}, func(w *waiter) { go peek(s.broker, w) })
}

func (s *Service) admit(w *waiter, serve func(*waiter)) {
	if err := w.prepare(); err != nil {
		w.Fail(err)
		return
	}
	if s.broker.Journal.Store().Groups.Named(w.Group) != nil {
		s.serveReadable(w, serve)
		return
	}
	go func() {
		if _, err := s.broker.Catalog.Group(w.Group); err != nil {
			w.Fail(err)
			return
		}
		s.serveReadable(w, serve)
	}()
}

func (s *Service) serveReadable(w *waiter, serve func(*waiter)) {
	if _, err := s.broker.Readable(w.Group, w.Topic, w.QueueID); err != nil {
		w.Fail(err)
		return
	}
	serve(w)
}

func (w *waiter) prepare() (err error) {
	w.Ordered = w.Ordered || w.Reader != ""
	switch {
	case w.MaxMessages < 1 || w.MaxMessages > MaxMessages:
		return remoting.Errorf(remoting.InvalidParameter, "a pop asks for 1 to %d messages, not %d", MaxMessages, w.MaxMessages)
	case len(w.AttemptID) > MaxAttemptIDSize:
		return remoting.Errorf(remoting.InvalidParameter, "the attempt id has %d bytes, over the limit of %d", len(w.AttemptID), MaxAttemptIDSize)
	case !w.Ordered:
		w.AttemptID, w.Whole = "", false
	}
	w.deadline = time.Now().Add(min(w.Wait, broker.MaxHold))
	w.filter, err = filter.Compile(w.FilterType, w.Expression)
	return err
}

func badInvisible(asked, least time.Duration) error {
	return remoting.Errorf(remoting.InvalidParameter, "the invisible time is %d to %d ms, not %d",
		least.Milliseconds(), MaxInvisible.Milliseconds(), asked.Milliseconds())
}

// Waiting counts a group's requests that wait on a queue, or on [messages.AnyQueue]. It blocks.
func (s *Service) Waiting(group, topic string, queueID int32) (int, error) {
	if _, err := s.broker.Readable(group, topic, queueID); err != nil {
		return 0, err
	}
	c := &census{key: lineKey{group, topic}, queueID: queueID, done: make(chan error, 1)}
	s.ref.Send(c)
	err := <-c.done
	return c.count, err
}

// Progress implements [broker.ProgressSource].
func (s *Service) Progress(c state.Cursor) (broker.Progress, bool) {
	store := s.broker.Journal.Store()
	at := store.Pops.At(c)
	if !at.Popped {
		return broker.Progress{}, false
	}
	queue, _ := store.Queue(c.TopicID, c.QueueID) // if the index fails, only Min is out of date
	visible, hidden := store.Pops.Count(c, queue.Min, time.Now().UnixMilli())
	return broker.Progress{Committed: max(at.Floor, queue.Min), Ready: visible + max(queue.Next-max(at.Next, queue.Min), 0), InFlight: hidden}, true
}

// Records yields the records of a [Result].
func Records(b []byte) iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		for len(b) > 0 {
			r := record.At(b)
			if b = b[len(r):]; !yield(r) {
				return
			}
		}
	}
}
