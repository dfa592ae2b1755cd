package storage

import (
	"iter"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

func (q *Queue) extentFrom(offset int64) (state.Extent, bool) {
	return q.store.Retention.ExtentFrom(q.extent.TopicID, q.extent.QueueID, offset, q.logStart)
}

// keptSlots appends the slots of the messages that the log no longer has where they were first stored.
func (q *Queue) keptSlots(from int64, dst []index.Slot) (_ []index.Slot, err error) {
	for from < q.originals && len(dst) < cap(dst) && err == nil {
		x, ok := q.extentFrom(from)
		if !ok {
			break
		}
		dst, err = q.store.queues.ReadKept(x.Start, x.End, max(from, x.First), q.originals, dst)
		from = x.Next
	}
	return dst, err
}

// Below yields, by ascending offset, the messages that would be lost with the log below a position.
// Nothing may expire meanwhile.
func (q *Queue) Below(position int64) iter.Seq2[index.Slot, error] {
	return func(yield func(index.Slot, error) bool) {
		buf, next := make([]index.Slot, 0, 256), int64(0)
		walk := func(from int64, read func(from int64) ([]index.Slot, error)) bool {
			for {
				slots, err := read(from)
				if err != nil {
					yield(index.Slot{}, err)
				}
				if err != nil || len(slots) == 0 {
					return err == nil
				}
				for _, slot := range slots {
					if from = slot.Offset + 1; slot.Position >= position || !yield(slot, nil) {
						return false
					}
				}
			}
		}
		for x, ok := q.extentFrom(0); ok; x, ok = q.extentFrom(next) {
			if next = x.Next; x.Start < position && !walk(x.First, func(from int64) ([]index.Slot, error) {
				return q.store.queues.ReadKept(x.Start, x.End, from, x.Next, buf)
			}) {
				return
			}
		}
		walk(max(next, q.originals), func(from int64) ([]index.Slot, error) { return q.originalSlots(from, buf) })
	}
}

// AppendKept encodes a copy that takes the place of a queue's message. A lite topic and its parent each get their own.
func (s *Store) AppendKept(dst []byte, queueID int32, slot index.Slot) ([]byte, error) {
	e := make(entry.Entry, slot.Size)
	if err := s.EntryInto(e, slot.Position); err != nil {
		return dst, err
	}
	m := e.Record().Message()
	m.QueueID = queueID
	b := entry.AppendRecord(dst, entry.Kept, e.TopicID(), &m, m.Properties.Get(record.PropertyTags), e.Trailer())
	entry.Entry(b[len(dst):]).Record().Stamp(0, slot.Offset, e.Record().StoreTime())
	return b, nil
}

// Trimmed tells whether an entry is a message that was purged, or has outlasted its topic's time.
func (s *Store) Trimmed(e entry.Entry) bool {
	return e.Kind().InQueue() && s.Retention.Trimmed(e.TopicID(), e.Record().QueueID(), e.Record().QueueOffset())
}
