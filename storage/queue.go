package storage

import (
	"errors"
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
)

// Queue is a view of one queue at one time.
type Queue struct {
	Min, Next int64 // the first offset that has not expired, and that of the next message
	// Reader is the group that fetches. It alone gets the messages that were redriven to it.
	Reader string
	store  *Store
	extent index.Queue
	// With the log starting at logStart, the messages below the offset originals are kept copies.
	logStart, originals int64
}

// Queue looks at a queue. One that has never had a message is empty at offset 0.
func (s *Store) Queue(topicID uint32, queueID int32) (q Queue, err error) {
	row, logStart := s.Topics.Queue(topicID, queueID), s.log.Start()
	q = Queue{Min: row.Min, Next: row.Next, store: s, logStart: logStart, extent: index.Queue{
		TopicID: topicID, QueueID: queueID, FirstPosition: max(row.MinPosition, logStart), LastPosition: row.LastPosition,
	}}
	switch {
	case row.LastPosition < logStart:
		q.Min = q.Next
	case row.MinPosition < logStart:
		err = q.skipExpired(logStart)
	}
	q.originals = q.Min
	if x, ok := q.extentFrom(0); ok {
		q.Min = min(q.Min, x.First)
	}
	return q, err
}

func (q *Queue) skipExpired(logStart int64) error {
	slots := make([]index.Slot, 0, 1024)
	for q.Min < q.Next {
		slots, err := q.originalSlots(q.Min, slots[:0])
		if err != nil || len(slots) == 0 {
			q.Min = q.Next
			return err
		}
		if i := sort.Search(len(slots), func(i int) bool { return slots[i].Position >= logStart }); i < len(slots) {
			q.Min = slots[i].Offset
			q.store.Topics.RaiseMin(q.extent.TopicID, q.extent.QueueID, q.Min, slots[i].Position)
			return nil
		}
		q.Min = slots[len(slots)-1].Offset + 1
	}
	return nil
}

// Slots appends where the messages from an offset on are, until dst is at its capacity or the queue ends.
// Offsets are consecutive, except where a repair removed messages, or a full store deleted kept ones.
func (q *Queue) Slots(from int64, dst []index.Slot) ([]index.Slot, error) {
	for {
		slots, err := q.keptSlots(from, dst)
		if err == nil {
			slots, err = q.originalSlots(max(from, q.originals), slots)
		}
		if !q.store.Retention.Keeping() || q.store.log.Start() == q.logStart {
			return slots, err
		}
		// What expiry took from under this view may live on elsewhere, and must not be passed over.
		now, err := q.store.Queue(q.extent.TopicID, q.extent.QueueID)
		if err != nil {
			return dst, err
		}
		q.extent, q.logStart, q.originals = now.extent, now.logStart, min(now.originals, q.Next)
	}
}

func (q *Queue) originalSlots(from int64, dst []index.Slot) ([]index.Slot, error) {
	if from >= q.Next || len(dst) == cap(dst) {
		return dst, nil
	}
	slots, err := q.store.queues.Read(q.extent, from, dst)
	for len(slots) > len(dst) && slots[len(slots)-1].Offset >= q.Next {
		slots = slots[:len(slots)-1]
	}
	return slots, err
}

// MessageAt reads the message at an offset, or the first after it. It returns nil at the queue's end.
func (q *Queue) MessageAt(offset int64) (record.Record, error) {
	message, err := q.readMessage(offset)
	if errors.Is(err, commitlog.ErrGone) { // it may have been moved between the index and the log
		return q.readMessage(offset)
	}
	return message, err
}

func (q *Queue) readMessage(offset int64) (record.Record, error) {
	slots, err := q.Slots(max(offset, q.Min), make([]index.Slot, 0, 1))
	if err != nil || len(slots) == 0 {
		return nil, err
	}
	e := make(entry.Entry, slots[0].Size)
	position := slots[0].Position
	if err := q.store.log.Read(position, position, func(r *commitlog.Reader) error { return r.Into(e, position) }); err != nil {
		return nil, err
	}
	return e.Record(), nil
}

// OffsetAt is the offset of the first message stored at or after a time, or Next if there is none.
func (q *Queue) OffsetAt(epochMillis int64) (offset int64, err error) {
	n := sort.Search(int(q.Next-q.Min), func(i int) bool {
		message, readErr := q.MessageAt(q.Min + int64(i))
		if errors.Is(readErr, commitlog.ErrGone) {
			return false
		}
		if readErr != nil {
			err = readErr
		}
		return message == nil || message.StoreTime() >= epochMillis
	})
	return q.Min + int64(n), err
}

// Entry reads the visible entry at a position, which may come from a client.
func (s *Store) Entry(position int64) (entry.Entry, error) {
	if position >= s.visible.Load() {
		return nil, commitlog.ErrNoEntry
	}
	return s.log.Entry(position)
}
