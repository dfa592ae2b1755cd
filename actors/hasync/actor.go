package hasync

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// reviewInterval is how often a master looks for timeouts and for changes to the in-sync set.
const reviewInterval = 50 * time.Millisecond

type (
	// progressed says that a follower has acknowledged something, or that the master has committed something.
	progressed struct{}
	// regrouped says that a follower has come or gone, or that the in-sync set has changed.
	regrouped struct{}
)

// heldFlight is a written batch that is not committed.
type heldFlight struct {
	*pipeline.Flight
	since time.Time
}

// syncActor is HA-sync. On a master it holds each flight until that is committed, and then passes it to dispatch.
// On a follower it tells dispatch how far to apply, and the master how far the disk is. Admission bounds what it
// holds. A restart leaves the flights for recovery to settle.
type syncActor struct {
	replica    *Replica
	self       *supervise.Ref
	stages     *pipeline.Stages
	generation *pipeline.Generation
	master     *master
	held       []heldFlight
	revealed   int64
}

func (a *syncActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *pipeline.Flight:
		if m.Generation != a.generation || a.master == nil {
			m.Fail(nil)
			return
		}
		a.held = append(a.held, heldFlight{m, time.Now()})
		a.master.wrote(m.Batch.End().Position)
	case pipeline.Synced:
		if a.generation.Follower {
			a.replica.stored.raise()
		}
	case *master:
		if m.generation == a.generation {
			a.master = m
			a.self.WakeBy(time.Now().Add(reviewInterval))
		}
	case supervise.Wake, regrouped:
		if a.master != nil && a.generation.Err() == nil {
			a.review()
			a.self.WakeBy(time.Now().Add(reviewInterval))
		}
	case pipeline.Begin:
		if m.Generation.Number > a.generation.Number {
			a.abandon()
			a.generation, a.master, a.revealed = m.Generation, nil, 0
		}
	case *actor.Restarting, *actor.Stopping:
		a.abandon()
	}
	if a.generation.Follower {
		a.reveal()
	} else {
		a.release()
	}
}

func (a *syncActor) abandon() {
	for _, flight := range a.held {
		flight.Fail(nil)
	}
	a.held = nil
}

func (a *syncActor) release() {
	if a.generation.Err() != nil {
		a.abandon()
	}
	stored, n := a.replica.storedEnd(a.generation), 0
	for _, flight := range a.held {
		if flight.Batch.End().Position > stored {
			break
		}
		shortfall, committed := a.master.commit(flight)
		if !committed {
			break
		}
		for _, m := range flight.Appends {
			m.Shortfall = shortfall
		}
		a.stages.Dispatch.Send(flight.Flight)
		n++
	}
	a.held = slices.Delete(a.held, 0, n)
}

// review answers the appends that have waited too long. Their batches stay, and may still be committed.
func (a *syncActor) review() {
	blocked, o := a.master.review(), &a.replica.o
	stored := a.replica.storedEnd(a.generation)
	for _, flight := range a.held {
		switch {
		case len(flight.Appends) == 0 || flight.Batch.Position == a.master.start:
		case blocked != nil:
			flight.Detach()
			flight.Finish(blocked)
		case o.Controller == nil && flight.Batch.End().Position > stored && time.Since(flight.since) > o.FlushTimeout:
			answerImpatient(flight.Flight)
		}
	}
}

func answerImpatient(flight *pipeline.Flight) {
	if !slices.ContainsFunc(flight.Appends, func(m *messages.Append) bool { return m.Impatient }) {
		return
	}
	flight.Detach()
	all := flight.Appends
	flight.Appends = nil
	for _, m := range all {
		if m.Impatient {
			m.Shortfall = remoting.FlushDiskTimeout
			m.Finish(nil)
		} else {
			flight.Appends = append(flight.Appends, m)
		}
	}
}

// reveal applies what is both committed and stored here. A fixed slave that has lost its master will never hear
// how much of its tail was acknowledged, so it shows all of it.
func (a *syncActor) reveal() {
	position := a.replica.storedEnd(a.generation)
	if !a.replica.orphaned.Load() {
		position = min(position, a.generation.Committed())
	}
	if position > a.revealed {
		a.revealed = position
		a.stages.Dispatch.Send(pipeline.Reveal{Generation: a.generation, Position: position})
	}
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
