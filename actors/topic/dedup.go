package topic

import (
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage/state"
)

// deduper stores each send key of a topic once within its window.
//
// The key index remembers what is applied, so only the keys of appends in flight are held here, and admission bounds
// those. A send that has one of them waits, and all later sends behind it. After a restart, a recovery or a failed
// append nobody knows what is in flight, so sends wait for a barrier.
type deduper struct {
	self    *supervise.Ref
	journal *journal.Journal

	settled  *pipeline.Generation // whose index and inFlight together know every key
	settling bool
	inFlight map[string]struct{}
	waiting  []routed
}

type routed struct {
	*messages.Produce
	topic *state.Topic
}

// landed tells a deduper that an append of its own is done.
type landed struct {
	deduper *deduper
	barrier *pipeline.Generation // nil unless it was one
	keys    []string
	err     error
}

func (d *deduper) idle() bool { return d == nil || len(d.waiting) == 0 }

func (d *deduper) add(p *messages.Produce, topic *state.Topic) {
	if d.waiting = append(d.waiting, routed{p, topic}); len(d.waiting) == 1 {
		d.advance()
	}
}

func (d *deduper) land(m landed) {
	for _, key := range m.keys {
		delete(d.inFlight, key)
	}
	if m.barrier != nil {
		d.settled, d.settling = m.barrier, false
	}
	if m.err != nil {
		if d.settled = nil; m.barrier != nil {
			d.fail(m.err)
		}
	}
	d.advance()
}

func (d *deduper) fail(err error) {
	for _, r := range d.waiting {
		r.Fail(err)
	}
	d.waiting = nil
}

func (d *deduper) advance() {
	for !d.idle() && !d.settling {
		store, next := d.journal.Store(), d.waiting[0]
		if store != d.settled {
			d.settle(store)
			return
		}
		s := newSifting(next.Produce)
		if s.awaits(d.inFlight) {
			return
		}
		err := s.sift(store, next.topic)
		if d.waiting[0], d.waiting = (routed{}), d.waiting[1:]; err != nil {
			store.NoteDamage(err)
			next.Fail(err)
			continue
		}
		d.append(store, s)
	}
}

func (d *deduper) settle(store *pipeline.Generation) {
	if store.Follower {
		d.fail(journal.ErrFollower)
		return
	}
	d.settling = true
	d.journal.Append(&messages.Append{Essential: true, Generation: store.Number, Done: func(err error) {
		d.self.Send(landed{deduper: d, barrier: store, err: err})
	}})
}

// append passes through the log even with nothing to store, so that a retry is told it is safe only if it is.
func (d *deduper) append(store *pipeline.Generation, s *sifting) {
	if d.inFlight == nil {
		d.inFlight = map[string]struct{}{}
	}
	keys := make([]string, 0, len(s.firstOf))
	for key := range s.firstOf {
		keys, d.inFlight[key] = append(keys, key), struct{}{}
	}
	a := &messages.Append{Entries: s.entries, Essential: len(s.entries) == 0, Generation: store.Number}
	a.Done = func(err error) {
		d.self.Send(landed{deduper: d, keys: keys, err: err})
		if s.produce.Shortfall = a.Shortfall; err == nil {
			s.stamp()
		}
		s.produce.Finish(err)
	}
	d.journal.Append(a)
}
