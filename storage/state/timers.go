package state

import (
	"maps"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// TimersPassed ends the wait of all timers up to a key in some stretches of the log. It shares an append with
// the messages or copies that they became, which is what makes each fire once.
type TimersPassed struct {
	Through   entry.TimerKey
	Stretches []Stretch
	Counts    map[uint32]int64 // of those that were pending, by topic
}

// Append encodes the entry.
func (p *TimersPassed) Append(dst []byte) []byte {
	var w varint.Writer
	w.Int(p.Through.Due, p.Through.Position)
	w.Len(len(p.Stretches))
	for _, s := range p.Stretches {
		w.Int(s.Start, s.End)
	}
	saveTimerCounts(&w, p.Counts)
	return entry.Append(dst, entry.TimersPassed, 0, w)
}

// TimerView is the table at one time.
type TimerView struct {
	Passed  Watermark
	End     int64 // no timer or recall lies at or beyond this position
	Pending int64
	// Miscounted is set by a repair, which may have removed timers, until a [TimersPassed] without stretches corrects the counts.
	Miscounted bool
}

// Timers is what has become of the timers. They themselves are in an index, so this stays small however many wait.
type Timers struct {
	state   *State
	view    TimerView
	byTopic map[uint32]int64
}

func newTimers(s *State) *Timers { return &Timers{state: s, byTopic: map[uint32]int64{}} }

// View returns the table as it is now.
func (t *Timers) View() TimerView {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.view
}

// ByTopic counts the pending timers of each topic that has any, and returns the view that the counts belong to.
func (t *Timers) ByTopic() (map[uint32]int64, TimerView) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return maps.Clone(t.byTopic), t.view
}

// DoubtCounts is for a repair that has lost a part of the log.
func (t *Timers) DoubtCounts() { t.view.Miscounted = t.view.End > 0 }

func (t *Timers) kinds() []entry.Kind {
	return []entry.Kind{entry.Timer, entry.TimersPassed, entry.TimerRecalled, entry.DeleteTopic}
}

func (t *Timers) apply(e entry.Stored) error {
	switch topicID := e.TopicID(); e.Kind() {
	case entry.Timer:
		t.view.End = e.Position + int64(len(e.Entry))
		t.count(topicID, 1)
	case entry.TimerRecalled:
		t.view.End = e.Position + int64(len(e.Entry))
		t.count(topicID, -1)
	case entry.DeleteTopic:
		t.count(topicID, -t.byTopic[topicID])
	default:
		return t.pass(varint.NewReader(e.Payload()))
	}
	return nil
}

func (t *Timers) pass(r *varint.Reader) error {
	through := entry.TimerKey{Due: r.Int(), Position: r.Int()}
	stretches := make([]Stretch, r.Len())
	for i := range stretches {
		stretches[i] = Stretch{r.Int(), r.Int()}
	}
	t.view.Passed, t.view.Miscounted = t.view.Passed.Raised(through, stretches), t.view.Miscounted && len(stretches) > 0
	for range r.Len() {
		t.count(uint32(r.Int()), -r.Int())
	}
	return r.Err()
}

func (t *Timers) count(topicID uint32, change int64) {
	before := t.byTopic[topicID]
	after := before + change
	if after <= 0 || t.state.Topics.byID[topicID] == nil {
		after = 0
		delete(t.byTopic, topicID)
	} else {
		t.byTopic[topicID] = after
	}
	t.view.Pending += after - before
}

func (t *Timers) save(w *varint.Writer) {
	w.Int(t.view.End)
	w.Len(len(t.view.Passed.steps))
	for _, s := range t.view.Passed.steps {
		w.Int(s.end, s.level.Due, s.level.Position)
	}
	saveTimerCounts(w, t.byTopic)
	if t.view.Miscounted {
		w.Int(1)
	}
}

func (t *Timers) restore(r *varint.Reader) error {
	if !r.More() {
		return nil
	}
	t.view.End = r.Int()
	for range r.Len() {
		t.view.Passed.steps = append(t.view.Passed.steps, step{r.Int(), entry.TimerKey{Due: r.Int(), Position: r.Int()}})
	}
	for range r.Len() {
		t.count(uint32(r.Int()), r.Int())
	}
	t.view.Miscounted = r.More() && r.Int() == 1
	return r.Err()
}

func saveTimerCounts(w *varint.Writer, counts map[uint32]int64) {
	w.Len(len(counts))
	for topicID, count := range counts {
		w.Int(int64(topicID), count)
	}
}
