package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendSkipQueue encodes an entry that moves a queue's next offset on, and its first too if it has never had a message.
func AppendSkipQueue(dst []byte, topicID uint32, queueID int32, next int64) []byte {
	var w varint.Writer
	w.Int(int64(queueID), next)
	return entry.Append(dst, entry.SkipQueue, topicID, w)
}

func (t *Topics) skipQueue(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	queueID, next := int32(r.Int()), r.Int()
	if row := t.byID[e.TopicID()]; row != nil && r.Err() == nil {
		q := row.queue(queueID)
		if q.LastPosition == 0 {
			q.Min, q.MinPosition = next, e.Position
		}
		q.Next = max(q.Next, next)
	}
	return r.Err()
}
