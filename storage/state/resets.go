package state

import (
	"maps"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendReset encodes an entry that moves a cursor against its consumer's will. If pending is set, the cursor
// takes no commits until [AppendResetNoticed], since they would come from before the reset.
func AppendReset(dst []byte, c Commit, pending bool) []byte {
	var w varint.Writer
	saveCommit(&w, c)
	w.Int(boolInt(pending))
	return entry.Append(dst, entry.ResetOffsets, c.TopicID, w)
}

// AppendResetNoticed encodes an entry that ends a pending reset, unless another has moved the cursor since.
func AppendResetNoticed(dst []byte, c Commit) []byte {
	var w varint.Writer
	saveCommit(&w, c)
	return entry.Append(dst, entry.ResetNoticed, c.TopicID, w)
}

// Resets is the table of resets that no consumer has been told of yet.
type Resets struct {
	state   *State
	pending map[Cursor]bool
}

func newResets(s *State) *Resets { return &Resets{state: s, pending: map[Cursor]bool{}} }

// Pending returns a cursor's offset if its consumer has yet to hear of it.
func (t *Resets) Pending(c Cursor) (offset int64, ok bool) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if !t.pending[c] {
		return 0, false
	}
	return t.offset(c), true
}

func (t *Resets) offset(c Cursor) int64 {
	return t.state.Offsets.byGroup[c.Group][c.TopicID][c.QueueID]
}

func (t *Resets) kinds() []entry.Kind {
	return []entry.Kind{entry.ResetOffsets, entry.ResetNoticed, entry.DeleteTopic, entry.DeleteGroup}
}

func (t *Resets) apply(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	switch e.Kind() {
	case entry.DeleteTopic:
		maps.DeleteFunc(t.pending, func(c Cursor, _ bool) bool { return c.TopicID == e.TopicID() })
	case entry.DeleteGroup:
		group, _, err := decodeDeleteGroup(e)
		maps.DeleteFunc(t.pending, func(c Cursor, _ bool) bool { return c.Group == group })
		return err
	case entry.ResetNoticed:
		if c := restoreCommit(r); t.offset(c.Cursor) == c.Offset {
			delete(t.pending, c.Cursor)
		}
	default:
		if c := restoreCommit(r); t.state.Offsets.exists(c.Cursor) {
			t.state.Offsets.set(c)
			if delete(t.pending, c.Cursor); r.Int() != 0 {
				t.pending[c.Cursor] = true
			}
		}
	}
	return r.Err()
}

func (t *Resets) save(w *varint.Writer) {
	for cursor := range t.pending {
		saveCommit(w, Commit{Cursor: cursor})
	}
}

func (t *Resets) restore(r *varint.Reader) error {
	for r.More() {
		t.pending[restoreCommit(r).Cursor] = true
	}
	return r.Err()
}
