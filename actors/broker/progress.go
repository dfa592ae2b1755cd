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

// Progress is how far a group has got in each readable queue of a topic, however it consumes. No count is negative,
// and expired messages are in none.
func (b *Broker) Progress(group string, topic *state.Topic) ([]Progress, error) {
	offsets, err := b.Offsets.InTopic(group, topic.ID, topic.ReadQueues)
	if err != nil {
		return nil, err
	}
	all, online := make([]Progress, len(offsets)), b.Members.Subscription(nil, group, topic.Name) != nil
	for id := range topic.ReadQueues {
		cursor := state.Cursor{Group: group, TopicID: topic.ID, QueueID: id}
		if progress, ok := b.popProgress(cursor); ok {
			all[id] = progress
			continue
		}
		queue, err := b.Journal.Store().Queue(topic.ID, id)
		if err != nil {
			return nil, err
		}
		committed := min(max(offsets[id], queue.Min), queue.Next)
		handedOut := committed
		if online { // what a consumer held when it left is ready again
			handedOut = min(max(b.pulled.at(cursor), committed), queue.Next)
		}
		all[id] = Progress{Committed: committed, InFlight: handedOut - committed, Ready: queue.Next - handedOut}
	}
	return all, nil
}
