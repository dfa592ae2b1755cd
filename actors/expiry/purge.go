package expiry

import (
	"strconv"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// ServePurge is the handler of [remoting.PurgeTopic].
func ServePurge(b *broker.Broker) func(*frontend.Request) (remoting.Command, error) {
	return func(r *frontend.Request) (remoting.Command, error) {
		name, before := r.String("topic"), r.Int64Or("before", remoting.PurgeEverything)
		if r.Err() != nil {
			return frontend.Done(r.Err())
		}
		topic, err := b.Topic(name)
		if err != nil {
			return frontend.Done(err)
		}
		purged, err := purge(b.Journal, topic, before)
		return remoting.Command{Fields: map[string]string{"purged": strconv.FormatInt(purged, 10)}}, b.ReadFailed(err)
	}
}

// purge drops the messages that a topic stored before a time, in epoch milliseconds, and counts them. It blocks.
func purge(j *journal.Journal, topic *state.Topic, before int64) (purged int64, err error) {
	store := j.Store()
	if catalog.IsSystemTopic(topic.Name) {
		return 0, remoting.Errorf(remoting.InvalidParameter, "topic %s is the broker's own", topic.Name)
	}
	if err := store.Refusal(); err != nil {
		return 0, err
	}
	entries, purged, err := appendTrim(nil, store.Store, topic, before)
	if err != nil {
		return 0, err
	}
	return purged, commit(j, store, entries, true)
}
