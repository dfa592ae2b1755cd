package topic

import (
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// router puts sends in their queues.
type router struct{ turn uint32 }

// route addresses the entries, and removes those of sends that it refuses. An error refuses them all.
func (r *router) route(p *messages.Produce, topic *state.Topic, brokerPerm int32) error {
	switch {
	case brokerPerm&remoting.PermWrite == 0:
		return remoting.Errorf(remoting.NoPermission, "this broker takes no sends: its brokerPermission is %d", brokerPerm)
	case topic.Perm&remoting.PermWrite == 0 || topic.WriteQueues == 0:
		return remoting.Errorf(remoting.NoPermission, "topic %s takes no sends: its perm is %d and it has %d write queues", topic.Name, topic.Perm, topic.WriteQueues)
	}
	read, kept := 0, 0
	for i := range p.Sends {
		send := &p.Sends[i]
		entries := p.Entries[read : read+send.Size]
		read += send.Size
		if send.Err = r.chooseQueue(send, topic); send.Err != nil {
			send.Size = 0
			continue
		}
		for e := range entry.All(entries) {
			e.SetTopicID(topic.ID)
			e.Record().SetQueueID(send.QueueID)
		}
		if kept += send.Size; kept != read {
			copy(p.Entries[kept-send.Size:], entries)
		}
	}
	p.Entries = p.Entries[:kept]
	return nil
}

func (r *router) chooseQueue(send *messages.Send, topic *state.Topic) error {
	switch {
	case send.QueueID < 0:
		send.QueueID = int32(r.turn % uint32(topic.WriteQueues))
		r.turn++
	case send.ClampQueue:
		send.QueueID = min(send.QueueID, topic.WriteQueues-1)
	case send.QueueID >= topic.Queues():
		return remoting.Errorf(remoting.InvalidParameter, "topic %s has no queue %d: it has %d", topic.Name, send.QueueID, topic.Queues())
	}
	return nil
}
