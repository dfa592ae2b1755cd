package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Pop is what one pop takes from a topic's queues.
type Pop struct {
	Group               string
	TopicID             uint32
	PoppedAt, VisibleAt int64
	AttemptID           string
	Repeat              bool // of the pop with that attempt id, whose reply was lost
	Whole               bool // an ack counts only once those before it are in
	Grants              []Grant
}

// Grant is a pop's share of one queue. It is void if the cursor has moved since it was decided.
type Grant struct {
	QueueID int32
	Seen    int64   // the [PopCursor.Next] that it was decided on
	Next    int64   // what that becomes
	Min     int64   // deliveries below it have expired
	Fresh   []int64 // offsets that are handed out for the first time, ascending
	Again   []int64 // void, all together, if one has been hidden again meanwhile
	Lost    []int64 // deliveries whose message a repair removed
}

// AppendPop encodes an entry that hands messages out.
func AppendPop(dst []byte, p *Pop) []byte {
	w := make(varint.Writer, 0, 256)
	w.String(p.Group)
	w.String(p.AttemptID)
	w.Int(p.PoppedAt, p.VisibleAt, boolInt(p.Repeat), boolInt(p.Whole))
	for _, g := range p.Grants {
		w.Int(int64(g.QueueID), g.Seen, g.Next, g.Min)
		saveQueueOffsets(&w, g.Fresh)
		saveQueueOffsets(&w, g.Again)
		saveQueueOffsets(&w, g.Lost)
	}
	return entry.Append(dst, entry.Pop, p.TopicID, w)
}

func (t *Pops) applyPop(e entry.Stored, r *varint.Reader) {
	p := Pop{Group: r.Text(), TopicID: e.TopicID(), AttemptID: r.Text(), PoppedAt: r.Int(), VisibleAt: r.Int(), Repeat: r.Int() != 0, Whole: r.Int() != 0}
	var fresh [32]int64
	for r.More() {
		g := Grant{
			QueueID: int32(r.Int()), Seen: r.Int(), Next: r.Int(), Min: r.Int(),
			Fresh: restoreQueueOffsets(r, fresh[:0]), Again: restoreQueueOffsets(r, nil), Lost: restoreQueueOffsets(r, nil),
		}
		if r.Err() == nil {
			t.grant(&p, &g)
		}
	}
}

// AppendPopAck encodes an entry that ends deliveries for good. poppedAt is from their receipt.
func AppendPopAck(dst []byte, scratch *varint.Writer, c Cursor, poppedAt int64, offsets []int64) []byte {
	beginReceipt(scratch, c, poppedAt)
	scratch.Int(offsets...)
	return entry.Append(dst, entry.PopAck, c.TopicID, *scratch)
}

func (t *Pops) applyAck(e entry.Stored, r *varint.Reader) {
	row, poppedAt := t.receiptRow(e, r)
	if row == nil || poppedAt < row.since {
		return
	}
	floor := row.floor()
	for r.More() {
		row.ack(r.Int())
	}
	if row.floor() != floor || IsLiteQueue(row.cursor.QueueID) {
		t.commit(row)
	}
}

// AppendPopExtend encodes an entry that changes when a delivery becomes visible, unless it has been popped again since poppedAt.
func AppendPopExtend(dst []byte, scratch *varint.Writer, c Cursor, poppedAt, offset, visibleAt int64, suspend bool) []byte {
	beginReceipt(scratch, c, poppedAt)
	scratch.Int(offset, visibleAt, boolInt(suspend))
	return entry.Append(dst, entry.PopExtend, c.TopicID, *scratch)
}

func (t *Pops) applyExtend(e entry.Stored, r *varint.Reader) {
	row, poppedAt := t.receiptRow(e, r)
	if row == nil {
		return
	}
	if d, ok := row.get(r.Int()); ok && !d.acked && d.PoppedAt <= poppedAt {
		d.VisibleAt, d.Suspended = r.Int(), r.Int() != 0
		if row.replace(d); IsLiteQueue(row.cursor.QueueID) {
			t.commit(row)
		}
	}
}

func beginReceipt(w *varint.Writer, c Cursor, poppedAt int64) {
	*w = (*w)[:0]
	w.String(c.Group)
	w.Int(int64(c.QueueID), poppedAt)
}

func (t *Pops) receiptRow(e entry.Stored, r *varint.Reader) (row *popRow, poppedAt int64) {
	group, topicID, queueID := r.Bytes(), e.TopicID(), int32(r.Int())
	return t.rows[Cursor{string(group), topicID, queueID}], r.Int()
}

func saveQueueOffsets(w *varint.Writer, offsets []int64) {
	w.Len(len(offsets))
	var previous int64
	for _, offset := range offsets {
		w.Int(offset - previous)
		previous = offset
	}
}

func restoreQueueOffsets(r *varint.Reader, dst []int64) []int64 {
	var offset int64
	for range r.Len() {
		offset += r.Int()
		dst = append(dst, offset)
	}
	return dst
}
