package pop

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	maxServedPerLook = 64
	// crowdedPause slows a client that is told to ask again because too much is waiting to be sent.
	crowdedPause = 20 * time.Millisecond
)

// round serves the first waiters of a line's stirred lobbies. It reads on a goroutine of its own, goes back to
// the core to have its pops stored, and then answers them.
type round struct {
	core    *core
	line    *line
	looks   []*look
	entries []byte
	err     error
}

// look is one lobby's part in a round.
type look struct {
	lobby  *lobby
	heads  []*waiter
	unseen []*waiter
	takes  []*take // for the first of the heads
	end    int64
	dry    bool // nothing is left for the rest
}

func (c *core) startRounds() {
	for _, line := range c.stirred {
		r := &round{core: c, line: line}
		for _, l := range line.stirred {
			k := &look{lobby: l, unseen: l.unseen}
			l.stirred, l.looking, l.unseen = false, true, nil
			for e := l.waiters.Front(); e != nil && len(k.heads) < maxServedPerLook; e = e.Next() {
				w := e.Value.(*waiter)
				w.claimed, k.heads = true, append(k.heads, w)
			}
			r.looks = append(r.looks, k)
		}
		line.stirred, line.busy = line.stirred[:0], true
		go r.read()
	}
	c.stirred = c.stirred[:0]
}

func (r *round) read() {
	c := r.core
	defer c.Self.Send(r)
	defer func() { r.err = failure(c.broker, recover()) }()
	s := newShelf(c.broker, c.Store.Store)
	for _, k := range r.looks {
		k.end = c.end(k.lobby)
		for _, w := range k.heads {
			t := &take{waiter: w}
			k.takes = append(k.takes, t)
			if w.Receiver.Gone() {
				t.skipped = true
				continue
			}
			if s.serve(t, k.lobby.repeat != ""); len(t.pop.Grants) > 0 {
				r.entries = state.AppendPop(r.entries, &t.pop)
			}
			if len(t.Records) == 0 && t.err == nil && !t.crowded {
				k.dry = !t.more && !t.Ready
				break
			}
		}
	}
}

func failure(b *broker.Broker, reason any) error {
	if reason == nil {
		return nil
	}
	b.Log.Error().Any("error", reason).Bytes("stack", debug.Stack()).Msg("a pop failed")
	return fmt.Errorf("the pop failed: %v", reason)
}

func (c *core) decide(r *round) {
	switch {
	case r.core != c:
		r.Fail(supervise.ErrRestarting)
	case r.err != nil:
		panic(r.err) // the restart fails the round
	case len(r.entries) == 0:
		r.applied(c)
	default:
		c.entries = append(c.entries, r.entries...)
		c.await(r)
	}
}

// Fail is for a round whose core is lost, or about to be.
func (r *round) Fail(err error) {
	for _, k := range r.looks {
		for _, t := range k.takes {
			t.discard()
		}
		for _, w := range k.heads {
			w.Fail(err)
		}
	}
}

func (r *round) applied(c *core) {
	for _, k := range r.looks {
		for _, t := range k.takes {
			if !c.answer(t) {
				k.dry = false
			}
		}
	}
	if c.abandoned != nil {
		r.Fail(c.abandoned)
		return
	}
	for _, k := range r.looks {
		c.settle(k)
	}
	if r.line.busy = false; len(r.line.stirred) > 0 {
		c.stirred = append(c.stirred, r.line)
	}
}

// answer finishes the waiter if there is anything to tell it. False means that what was read has been overtaken.
func (c *core) answer(t *take) (stands bool) {
	count, stands := t.keepGranted(c.Store.Pops)
	switch w := t.waiter; {
	case count > 0:
		c.broker.Stats.Delivered(w.Group, t.pop.TopicID, count, len(t.Records))
		t.deliver()
	case t.err != nil:
		w.Fail(t.err)
	case t.skipped:
		w.deliver(Result{})
	case t.crowded && w.finish():
		time.AfterFunc(crowdedPause, func() { w.Receiver.Deliver(Result{}) })
	}
	return stands
}

func (c *core) settle(k *look) {
	l, now := k.lobby, time.Now()
	for _, w := range k.heads {
		// One whose time ran out, or whose client left, during the round was passed over then.
		if w.claimed = false; w.timer != nil && (!now.Before(w.deadline) || w.Receiver.Gone()) {
			w.deliver(Result{})
		}
		if w.answered {
			l.waiters.Remove(w.place)
		}
	}
	if slices.ContainsFunc(k.takes, func(t *take) bool { return t.Ready }) {
		l.dismiss(Result{Ready: true})
	}
	if k.dry {
		c.rest(l, k.unseen, k.end)
	} else {
		l.unseen = slices.DeleteFunc(append(k.unseen, l.unseen...), func(w *waiter) bool {
			// A filter may have a long way to go, and the client must not give up first.
			if !w.answered && w.Wait > 0 && now.After(w.deadline) {
				c.leave(w, Result{})
			}
			return w.answered
		})
		c.stir(l)
	}
	l.looking = false
	c.tidy(l)
}

func peek(b *broker.Broker, w *waiter) {
	t := &take{waiter: w}
	defer func() {
		if err := failure(b, recover()); err != nil {
			t.discard()
			w.Fail(err)
		}
	}()
	if newShelf(b, b.Journal.Store().Store).serve(t, false); len(t.Records) == 0 && t.err != nil {
		w.Fail(t.err)
		return
	}
	t.deliver()
}
