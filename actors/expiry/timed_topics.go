package expiry

import (
	"slices"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// TimedTopics spares the actor a look at every topic each second. It must be made an observer of the journal.
type TimedTopics struct {
	current atomic.Bool
	from    *pipeline.Generation
	topics  []*state.Topic
}

// Applied implements [journal.Observer].
func (t *TimedTopics) Applied(changes state.Changes) {
	if changes.Kinds.Has(entry.PutTopic) || changes.Kinds.Has(entry.DeleteTopic) {
		t.current.Store(false)
	}
}

// Recovered implements [journal.Observer].
func (t *TimedTopics) Recovered() { t.current.Store(false) }

// list has the topics with a time of their own, and those that still have messages which were kept for one.
func (t *TimedTopics) list(store *pipeline.Generation) []*state.Topic {
	if !t.current.Swap(true) || t.from != store {
		t.from, t.topics = store, slices.DeleteFunc(store.Topics.All(), func(topic *state.Topic) bool {
			return topic.ReserveTime() == 0 && !store.Retention.Keeps(topic.ID)
		})
	}
	return t.topics
}
