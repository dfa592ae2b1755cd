package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Gaps says how much of the log no longer gives these tables when it is replayed, because a repair found entries
// missing there. No entry changes it: it comes only from the repair's snapshots.
type Gaps struct {
	state *State
	end   int64
}

// End is the first position from which the log may be replayed, which is 0 for one that has lost nothing.
func (t *Gaps) End() int64 {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.end
}

// SetEnd is for a repair, which has the state to itself.
func (t *Gaps) SetEnd(position int64) { t.end = position }

func (*Gaps) kinds() []entry.Kind      { return nil }
func (*Gaps) apply(entry.Stored) error { return nil }
func (t *Gaps) save(w *varint.Writer)  { w.Int(t.end) }

func (t *Gaps) restore(r *varint.Reader) error {
	t.end = r.Int()
	return r.Err()
}
