package state

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// NoOffset is the [PopCursor.Next] of a group that has never consumed the queue.
const NoOffset = -1

// Pops is the table of what groups have popped and not acknowledged. It keeps each cursor's committed offset at
// the lowest such message.
type Pops struct {
	state *State
	rows  map[Cursor]*popRow
	modes map[modeKey]ConsumeMode
}

type popRow struct {
	unacked
	cursor    Cursor
	next      int64
	since     int64 // receipts older than this are from before a reset, or from a namesake
	attemptID string
	whole     bool
}

func (row *popRow) floor() int64 {
	if row.count == 0 {
		return row.next
	}
	return row.pages[0].deliveries[0].Offset
}

func (row *popRow) ack(offset int64) {
	if !row.whole || offset == row.floor() {
		row.remove(offset)
		row.dropAcked()
	} else if d, ok := row.get(offset); ok {
		d.acked, d.VisibleAt = true, d.PoppedAt
		row.replace(d)
	}
}

func (row *popRow) dropAcked() {
	for row.count > 0 && row.pages[0].deliveries[0].acked {
		row.removeAt(0, 0)
	}
}

func newPops(s *State) *Pops {
	return &Pops{state: s, rows: map[Cursor]*popRow{}, modes: map[modeKey]ConsumeMode{}}
}

// PopCursor sums up a group's pops from one queue.
type PopCursor struct {
	Popped    bool  // if not, Next and Floor are the committed offset or [NoOffset]
	Next      int64 // nothing from here on has been handed out
	Floor     int64 // everything below is done with
	Unacked   int
	AttemptID string // of the last pop that got messages
}

// At looks at a cursor.
func (t *Pops) At(c Cursor) PopCursor {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.at(c)
}

func (t *Pops) at(c Cursor) PopCursor {
	if row := t.rows[c]; row != nil {
		return PopCursor{Popped: true, Next: row.next, Floor: row.floor(), Unacked: row.count, AttemptID: row.attemptID}
	}
	if IsLiteQueue(c.QueueID) {
		offset := t.state.Lites.offset(c)
		return PopCursor{Popped: true, Next: offset, Floor: offset}
	}
	offset, ok := t.state.Offsets.byGroup[c.Group][c.TopicID][c.QueueID]
	if !ok {
		offset = NoOffset
	}
	return PopCursor{Next: offset, Floor: offset}
}

// Visible lists up to limit deliveries, from an offset on, that are visible at a time. [Never] includes the hidden ones.
func (t *Pops) Visible(c Cursor, from, at int64, limit int) (found []Delivery) {
	t.read(c, func(row *popRow) {
		for d := range row.visible(from, at) {
			if found = append(found, d); len(found) >= limit {
				return
			}
		}
	})
	return found
}

// Count counts the deliveries from an offset on that are visible at a time, and the others.
func (t *Pops) Count(c Cursor, from, at int64) (visible, hidden int64) {
	t.read(c, func(row *popRow) {
		for d := range row.visible(from, Never) {
			if d.VisibleAt <= at {
				visible++
			} else {
				hidden++
			}
		}
	})
	return visible, hidden
}

// Earliest is when the first of a cursor's deliveries is visible, or [Never].
func (t *Pops) Earliest(c Cursor) int64 {
	earliest := int64(Never)
	t.read(c, func(row *popRow) { earliest = row.earliest() })
	return earliest
}

// ReceiptStatus is what a receipt is worth now.
type ReceiptStatus uint8

// The statuses of a receipt.
const (
	ReceiptUnknown    ReceiptStatus = iota // never handed out, or forgotten in a reset
	ReceiptSettled                         // the message will not be delivered again
	ReceiptSuperseded                      // the message has been popped again since
	ReceiptCurrent
)

// Receipt judges a receipt by its offset and the time in it, which an extension moves forward.
func (t *Pops) Receipt(c Cursor, offset, poppedAt int64) ReceiptStatus {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	row := t.rows[c]
	if IsLiteQueue(c.QueueID) && offset >= 0 && offset < t.at(c).Floor { // its row goes with its last delivery
		return ReceiptSettled
	}
	if row == nil || poppedAt < row.since || offset < 0 || offset >= row.next {
		return ReceiptUnknown
	}
	switch d, ok := row.get(offset); {
	case !ok || d.acked:
		return ReceiptSettled
	case poppedAt < d.PoppedAt:
		return ReceiptSuperseded
	}
	return ReceiptCurrent
}

// Granted tells whether a pop's claim to an offset took effect and still stands.
func (t *Pops) Granted(c Cursor, offset, poppedAt int64) (granted bool) {
	t.read(c, func(row *popRow) {
		d, ok := row.get(offset)
		granted = ok && d.PoppedAt == poppedAt
	})
	return granted
}

func (t *Pops) read(c Cursor, look func(*popRow)) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if row := t.rows[c]; row != nil {
		look(row)
	}
}

func (t *Pops) kinds() []entry.Kind {
	return []entry.Kind{
		entry.Pop, entry.PopAck, entry.PopExtend, entry.PopMode,
		entry.Offsets, entry.ResetOffsets, entry.DeleteTopic, entry.DeleteGroup,
	}
}

func (t *Pops) apply(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	switch e.Kind() {
	case entry.Pop:
		t.applyPop(e, r)
	case entry.PopAck:
		t.applyAck(e, r)
	case entry.PopExtend:
		t.applyExtend(e, r)
	case entry.ResetOffsets:
		delete(t.rows, restoreCommit(r).Cursor)
	case entry.PopMode:
		t.restoreMode(r)
	case entry.Offsets:
		for len(t.rows) > 0 && r.More() {
			t.follow(restoreCommit(r))
		}
	default: // a topic or a group is gone
		maps.DeleteFunc(t.rows, func(c Cursor, _ *popRow) bool { return !t.exists(c.Group, c.TopicID) })
		maps.DeleteFunc(t.modes, func(key modeKey, _ ConsumeMode) bool { return !t.exists(key.group, key.topicID) })
	}
	return r.Err()
}

func (t *Pops) exists(group string, topicID uint32) bool {
	return t.state.Offsets.exists(Cursor{Group: group, TopicID: topicID})
}

func (t *Pops) grant(p *Pop, g *Grant) {
	c := Cursor{p.Group, p.TopicID, g.QueueID}
	if !t.state.Offsets.exists(c) || t.at(c).Next != g.Seen {
		return
	}
	row := t.rows[c]
	if row == nil {
		row = &popRow{cursor: c, since: Never}
		t.rows[c] = row
		delete(t.state.Resets.pending, c) // this pop starts from it
	}
	if g.Next < row.next { // a repair has shortened the queue
		for _, d := range slices.Collect(row.visible(g.Next, Never)) {
			row.remove(d.Offset)
		}
	}
	row.next, row.since = g.Next, min(row.since, p.PoppedAt) // the clock may have been set back
	row.removeBelow(g.Min)
	for _, offset := range g.Lost {
		row.remove(offset)
	}
	for _, offset := range g.Fresh {
		row.add(Delivery{Offset: offset, PoppedAt: p.PoppedAt, VisibleAt: p.VisibleAt})
	}
	if again := row.redeliver(p, g.Again); again || len(g.Fresh) > 0 {
		row.attemptID, row.whole = p.AttemptID, p.Whole
	}
	row.dropAcked()
	t.commit(row)
}

func (row *popRow) redeliver(p *Pop, offsets []int64) (done bool) {
	if !p.Repeat && slices.ContainsFunc(offsets, func(offset int64) bool {
		d, _ := row.get(offset)
		return d.VisibleAt > p.PoppedAt
	}) {
		return false
	}
	for _, offset := range offsets {
		if d, ok := row.get(offset); ok {
			if !p.Repeat {
				d.Retries = d.NextRetries()
			}
			row.replace(Delivery{Offset: offset, PoppedAt: p.PoppedAt, VisibleAt: p.VisibleAt, Retries: d.Retries})
			done = true
		}
	}
	return done
}

func (t *Pops) commit(row *popRow) { t.state.Offsets.set(Commit{row.cursor, row.floor()}) }

// follow keeps up with a cursor that a puller or a tool has moved.
func (t *Pops) follow(c Commit) {
	switch row := t.rows[c.Cursor]; {
	case row == nil:
	case c.Offset < row.floor() || c.Offset >= row.next:
		delete(t.rows, c.Cursor)
	default:
		row.removeBelow(c.Offset)
		row.dropAcked()
		t.commit(row)
	}
}

func (t *Pops) save(w *varint.Writer) {
	w.Len(len(t.modes))
	for key, mode := range t.modes {
		saveMode(w, key, mode)
	}
	for c, row := range t.rows {
		saveCommit(w, Commit{c, row.next})
		w.Int(row.since, boolInt(row.whole))
		w.String(row.attemptID)
		row.save(w)
	}
}

func (t *Pops) restore(r *varint.Reader) error {
	if !r.More() {
		return nil
	}
	for range r.Len() {
		t.restoreMode(r)
	}
	for r.More() {
		c := restoreCommit(r)
		row := &popRow{cursor: c.Cursor, next: c.Offset, since: r.Int(), whole: r.Int() != 0, attemptID: r.Text()}
		row.restore(r)
		t.rows[c.Cursor] = row
	}
	return r.Err()
}
