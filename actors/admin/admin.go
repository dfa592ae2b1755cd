// Package admin answers an operator's questions about a broker, for mqadmin, the console and the metrics alike.
//
// Its calls may block on the disk or an actor, and are safe for concurrent use. Times are epoch milliseconds, and 0
// where there is no message to take one from.
package admin

import (
	"errors"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// Admin holds no state, so there may be any number. The broker's Catalog lists the topics and groups.
type Admin struct{ broker *broker.Broker }

// New looks at a broker.
func New(b *broker.Broker) *Admin { return &Admin{b} }

// TopicStats is a topic's settings, contents and traffic.
type TopicStats struct {
	*state.Topic
	Queues []QueueStats // by id
	In     stats.Figures
}

// QueueStats is what a queue holds: the offsets from Min up to Max, which is the next to be written.
type QueueStats struct{ Min, Max, LastStored int64 }

// TopicStats reads the last message of each of a topic's queues.
func (a *Admin) TopicStats(name string) (TopicStats, error) {
	topic, err := a.broker.Topic(name)
	if err != nil {
		return TopicStats{}, err
	}
	s := TopicStats{Topic: topic, Queues: make([]QueueStats, topic.Queues()), In: a.broker.Stats.In(topic.ID)}
	for id := range topic.Queues() {
		queue, err := a.broker.Journal.Store().Queue(topic.ID, id)
		if err != nil {
			return s, a.broker.ReadFailed(err)
		}
		s.Queues[id] = QueueStats{queue.Min, queue.Next, a.storeTime(&queue, queue.Next-1)}
	}
	return s, nil
}

// storeTime is 0 for a message that cannot be read, which must not hide the figures of all the others.
func (a *Admin) storeTime(queue *storage.Queue, offset int64) int64 {
	if offset < queue.Min {
		return 0
	}
	message, err := queue.MessageAt(offset)
	if err != nil && !errors.Is(err, commitlog.ErrGone) {
		_ = a.broker.ReadFailed(err) // which logs it
	}
	if message == nil {
		return 0
	}
	return message.StoreTime()
}
