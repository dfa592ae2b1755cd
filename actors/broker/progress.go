package broker

import "github.com/apogee-mq/apogee/storage/state"

// Progress is how far a group has got in one queue.
type Progress struct {
	Committed int64 // everything below it is consumed
	Ready     int64 // messages waiting to be handed out
	InFlight  int64 // handed out and not yet confirmed
}

// ProgressSource reports the progress of groups that consume in some way other than pulling.
type ProgressSource interface {
	// Progress is false for a cursor that is not consumed in that way.
	Progress(state.Cursor) (Progress, bool)
}

func (b *Broker) popProgress(cursor state.Cursor) (Progress, bool) {
	if b.Popped == nil {
		return Progress{}, false
	}
	return b.Popped.Progress(cursor)
}

// Progress is how far a group has got in a queue, however it consumes. No count is negative, and expired messages are in none.
func (b *Broker) Progress(cursor state.Cursor) (Progress, error) {
	if progress, ok := b.popProgress(cursor); ok {
		return progress, nil
	}
	committed, _, err := b.Offsets.At(cursor)
	if err != nil {
		return Progress{}, err
	}
	queue, err := b.Journal.Store().Queue(cursor.TopicID, cursor.QueueID)
	committed = min(max(committed, queue.Min), queue.Next)
	handedOut := committed
	// What a consumer held when it left is ready again.
	if b.Members.Subscription(nil, cursor.Group, b.topicName(cursor.TopicID)) != nil {
		handedOut = min(max(b.pulled.at(cursor), committed), queue.Next)
	}
	return Progress{Committed: committed, InFlight: handedOut - committed, Ready: queue.Next - handedOut}, err
}

func (b *Broker) topicName(id uint32) string {
	if topic := b.Journal.Store().Topics.WithID(id); topic != nil {
		return topic.Name
	}
	return ""
}
