package broker

import (
	"time"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// LiteQueueID is the queue of a lite topic. One that does not exist has a queue that is always empty. It does not block.
func (b *Broker) LiteQueueID(parent, name string) int32 {
	store := b.Journal.Store()
	if topic := store.Topics.Named(parent); topic != nil {
		if lite, exists := store.Lites.Named(topic.ID, []byte(name)); exists {
			return lite.QueueID
		}
	}
	return state.FirstLiteQueue - 1
}

// PullLite reads a lite topic as a tool would: it is not held, and moves no group. It does not block.
func (b *Broker) PullLite(request *messages.Pull, name string) {
	if request.Commit >= 0 {
		request.Puller.Fail(remoting.Errorf(remoting.InvalidParameter, "a pull from a lite topic cannot store an offset"))
		return
	}
	request.QueueID, request.HoldUntil = b.LiteQueueID(request.Topic, name), time.Time{}
	go (&pull{Pull: request, broker: b, asked: request.Offset, lite: true}).look()
}
