package storage

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// Appender writes the log and gives messages their queue offsets.
type Appender struct {
	*commitlog.Writer
	topics *state.Topics
	// next runs ahead of the table by what is not applied yet. It is 0 for a queue that this
	// appender has not written to, where the table is therefore right.
	next  map[uint32][]int64
	lites litePlacer
}

// Add puts entries, for which there is room, in the open batch, and stamps their records in place.
func (a *Appender) Add(entries []byte, now int64) { a.Writer.Add(entries, now, a.stamp) }

func (a *Appender) stamp(e entry.Stored) {
	switch kind := e.Kind(); {
	case kind == entry.Message:
		message := e.Record()
		message.Stamp(e.Position, a.takeOffset(e.TopicID(), message.QueueID()), e.Time)
		if e.IsLite() {
			a.lites.stamp(e)
		}
	case kind == entry.Kept:
		message := e.Record()
		message.Stamp(e.Position, message.QueueOffset(), message.StoreTime())
	case kind.HasRecord():
		e.Record().Stamp(e.Position, 0, e.Time)
	case kind == entry.DeleteTopic:
		delete(a.next, e.TopicID())
		delete(a.lites.lastQueue, e.TopicID())
	}
}

func (a *Appender) takeOffset(topicID uint32, queueID int32) int64 {
	queues := a.next[topicID]
	if missing := int(queueID) + 1 - len(queues); missing > 0 {
		queues = append(queues, make([]int64, missing)...)
		a.next[topicID] = queues
	}
	offset := queues[queueID]
	if offset == 0 {
		offset = a.topics.Queue(topicID, queueID).Next
	}
	queues[queueID] = offset + 1
	return offset
}
