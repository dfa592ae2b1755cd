package pop

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/priority"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// maxSpread keeps a batch's offsets close, since a batch ack has a bit for each offset between them.
	maxSpread = 1 << 16
	// One pop in freshEvery prefers new messages, so that those that keep coming back cannot starve them.
	freshEvery = 5
)

// shelf is the queues as one round sees them, with its own pops taken off.
type shelf struct {
	broker       *broker.Broker
	store        *storage.Store
	views        map[state.Cursor]*view
	offsetsSaved bool
}

type view struct {
	state.PopCursor
	cursor    state.Cursor
	queue     storage.Queue
	start     int64 // of the messages that have never been handed out
	againFrom int64 // the deliveries below it have been dealt with
	granted   bool
}

// portion is what a pop plans to take from one queue: new messages or old deliveries, never both.
type portion struct {
	view    *view
	fetches []*storage.Fetch
	again   []state.Delivery
	lost    []int64
}

func newShelf(b *broker.Broker, store *storage.Store) *shelf {
	return &shelf{broker: b, store: store, views: map[state.Cursor]*view{}}
}

// serve plans a pop from the index, and then reads it.
func (s *shelf) serve(t *take, repeat bool) {
	w := t.waiter
	topic, err := s.broker.Readable(w.Group, w.Topic, w.QueueID)
	if t.err = err; err != nil || topic.ID == 0 {
		return
	}
	t.PoppedAt = time.Now().UnixMilli()
	t.pop = state.Pop{
		Group: w.Group, TopicID: topic.ID, AttemptID: w.AttemptID, Whole: w.Whole,
		PoppedAt: t.PoppedAt, VisibleAt: t.PoppedAt + w.Invisible.Milliseconds(),
	}
	defer t.release()
	if t.pop.Repeat = repeat; repeat {
		s.plan(t, topic)
	}
	if len(t.portions) == 0 {
		t.pop.Repeat, t.Rest = false, 0
		s.plan(t, topic)
	}
	if w.watching {
		t.Ready = slices.ContainsFunc(t.portions, (*portion).promising)
		return
	}
	t.read(s.broker)
}

func (s *shelf) plan(t *take, topic *state.Topic) {
	w := t.waiter
	first, count := span(topic, w.QueueID)
	var lites []int32
	if w.Reader != "" {
		lites = s.liteQueues(t)
		count = int32(len(lites))
	}
	if count == 0 {
		return
	}
	turn, step, ranked := rand.Int32N(count), int32(1), false
	if w.QueueID == messages.AnyQueue && !w.Ordered {
		if ranked = priority.Applies(topic, s.store.Groups.Named(w.Group)); ranked {
			turn, step = priority.Walk(count, s.broker.Config().PriorityOrderAsc)
		}
	}
	for range count {
		cursor := state.Cursor{Group: w.Group, TopicID: topic.ID, QueueID: first + turn}
		if lites != nil {
			cursor.QueueID = lites[turn]
		}
		v, err := s.view(w, cursor)
		turn = (turn + step + count) % count
		if err != nil {
			t.err = err
			continue
		}
		t.Rest += v.queue.Next - v.start
		p := portion{view: v}
		if err := s.fill(t, &p); err != nil {
			t.err = s.broker.ReadFailed(err)
		}
		if len(p.fetches) > 0 || !t.pop.Repeat && v.needsUpkeep() {
			t.portions = append(t.portions, &p)
		}
		if t.full() || ranked && p.leavesSome() {
			t.more = true
			return
		}
	}
}

func (s *shelf) view(w *waiter, cursor state.Cursor) (v *view, err error) {
	if v = s.views[cursor]; v != nil {
		return v, nil
	}
	v = &view{cursor: cursor, PopCursor: s.store.Pops.At(cursor)}
	if !v.Popped && !s.offsetsSaved && !w.watching {
		// What the group pulled last may not be in the table yet, and would rewind the pops when it got there.
		if err := s.broker.Offsets.Save(); err != nil {
			return nil, err
		}
		s.offsetsSaved, v.PopCursor = true, s.store.Pops.At(cursor)
	}
	if v.queue, err = s.store.Queue(cursor.TopicID, cursor.QueueID); err != nil {
		return nil, err
	}
	if v.start = v.Next; v.Next == state.NoOffset && w.FromLast && !s.broker.StartsAtZero(w.Group, w.Topic, cursor.QueueID) {
		v.start = v.queue.Next - 1
	}
	v.start, v.againFrom = min(max(v.start, v.queue.Min), v.queue.Next), v.queue.Min
	s.views[cursor], v.queue.Reader = v, cursor.Group
	return v, nil
}

// needsUpkeep tells whether the table must change even if no message is taken.
func (v *view) needsUpkeep() bool { return !v.Popped || v.start != v.Next || v.hasExpired() }

func (v *view) hasExpired() bool { return v.Unacked > 0 && v.Floor < v.queue.Min }

func (s *shelf) fill(t *take, p *portion) error {
	v, w := p.view, t.waiter
	room, hasFresh := w.MaxMessages-t.planned, v.start < v.queue.Next && v.Unacked < MaxUnacked
	var again []state.Delivery
	switch {
	case v.hasExpired() || w.Ordered && v.granted || t.pop.Repeat && (v.AttemptID != w.AttemptID || v.Unacked == 0):
		return nil
	case w.Ordered && v.Unacked > 0:
		again = orderedBatch(s.store.Pops, v.cursor)
		if t.pop.Repeat {
			again = lastPopped(again)
		} else if blockedUntil(again) > t.PoppedAt {
			return nil
		}
	case v.Unacked > 0 && hasFresh && rand.N(freshEvery) == 0:
		t.more = true
	case v.Unacked > 0:
		again = s.store.Pops.Visible(v.cursor, v.againFrom, t.PoppedAt, room)
	}
	if len(again) > 0 {
		return t.planAgain(p, again[:min(len(again), room)])
	}
	if !hasFresh || t.pop.Repeat {
		return nil
	}
	fetch, err := v.queue.Fetch(v.start, room, broker.MaxPullBytes-t.size, w.filter)
	if err == nil {
		t.add(p, fetch)
	}
	return err
}

// planAgain finds the messages of deliveries, each run of consecutive ones together.
func (t *take) planAgain(p *portion, again []state.Delivery) error {
	for limit := again[0].Offset + maxSpread; len(again) > 0 && again[0].Offset < limit && !t.full(); {
		n := 1
		for n < len(again) && again[n].Offset == again[0].Offset+int64(n) {
			n++
		}
		fetch, err := p.view.queue.Fetch(again[0].Offset, n, broker.MaxPullBytes-t.size, nil)
		if err != nil {
			return err
		}
		found := 0
		for ; n > 0 && (again[0].Offset < fetch.Next || len(fetch.Slots) == 0); n, again = n-1, again[1:] {
			if found < len(fetch.Slots) && fetch.Slots[found].Offset == again[0].Offset {
				p.again, found = append(p.again, again[0]), found+1
			} else {
				p.lost = append(p.lost, again[0].Offset)
			}
		}
		fetch.Slots = fetch.Slots[:found] // a gap makes it overshoot
		if t.add(p, fetch); n > 0 {
			break
		}
	}
	return nil
}

func (p *portion) isAgain() bool { return len(p.again)+len(p.lost) > 0 }

// leavesSome tells whether the queue may have more for the same pop after this portion.
func (p *portion) leavesSome() bool {
	return p.view.hasExpired() || p.isAgain() || len(p.fetches) > 0 && p.fetches[0].Next < p.view.queue.Next
}

func (p *portion) promising() bool {
	return p.leavesSome() || len(p.fetches) > 0 && len(p.fetches[0].Slots) > 0
}

// orderedBatch is the deliveries that stand between an ordered pop and the rest of the queue.
func orderedBatch(pops *state.Pops, cursor state.Cursor) []state.Delivery {
	return pops.Visible(cursor, 0, state.Never, MaxMessages)
}

// blockedUntil is when all of a batch is visible, or [state.Never] if it is empty.
func blockedUntil(batch []state.Delivery) int64 {
	if len(batch) == 0 {
		return state.Never
	}
	var until int64
	for _, d := range batch {
		until = max(until, d.VisibleAt)
	}
	return until
}

// lastPopped cuts a batch to what its last pop got, which may have asked for fewer than the one before.
func lastPopped(batch []state.Delivery) []state.Delivery {
	if i := slices.IndexFunc(batch, func(d state.Delivery) bool { return d.PoppedAt != batch[0].PoppedAt }); i > 0 {
		return batch[:i]
	}
	return batch
}
