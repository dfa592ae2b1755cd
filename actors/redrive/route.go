package redrive

import (
	"net/netip"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/priority"
	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

// route is where one group will find the dead letters that came from one topic.
type route struct {
	topic  *state.Topic
	queues []int32 // ascending
	// onlyFor is 0 unless the topic is one that others read too.
	onlyFor int64
}

// routes finds each route once.
type routes struct {
	broker   *broker.Broker
	store    *storage.Store
	group    string
	byOrigin map[string]*route
}

func (r *routes) of(letter record.Record) (to *route, err error) {
	origin := string(letter.Properties().Get(retry.PropertyTopic))
	if to = r.byOrigin[origin]; to == nil {
		to, err = r.find(origin)
		r.byOrigin[origin] = to
	}
	return to, err
}

// find prefers the retry topic, which leaves the other groups' queues alone. But a group that pops does not read it.
// A client can write any origin into a message, so only one that the group is known to read counts.
func (r *routes) find(origin string) (*route, error) {
	group, err := r.broker.Catalog.ExistingGroup(r.group)
	if err != nil {
		return nil, err
	}
	retries := r.store.Topics.Named(remoting.RetryPrefix + r.group)
	if topic := r.store.Topics.Named(origin); topic != nil && topic != retries {
		queues, pops := r.consumed(topic)
		if topic.HasLiteTopics() && group.Attributes[remoting.AttributeLiteParent] == origin {
			queues, pops = []int32{0}, true // it reads by lite topic, whatever the queue
		}
		if pulled, _ := r.consumed(retries); len(queues) > 0 && (pops || len(pulled) == 0) {
			return &route{topic: topic, queues: queues, onlyFor: record.OnlyFor(r.group)}, nil
		}
	}
	if retries == nil || retries.ReadQueues == 0 {
		return nil, remoting.Errorf(remoting.TopicNotExist, "topic %s%s is gone or has no queue to read", remoting.RetryPrefix, r.group)
	}
	return &route{topic: retries, queues: []int32{0}}, nil
}

// consumed lists the queues in which the group has an offset, and tells whether it pops any.
func (r *routes) consumed(topic *state.Topic) (queues []int32, pops bool) {
	for id := int32(0); topic != nil && id < topic.ReadQueues; id++ {
		if at := r.store.Pops.At(state.Cursor{Group: r.group, TopicID: topic.ID, QueueID: id}); at.Next != state.NoOffset {
			queues, pops = append(queues, id), pops || at.Popped
		}
	}
	return queues, pops
}

// appendCopy encodes a dead letter as a message that has all its attempts before it.
func (to *route) appendCopy(dst []byte, letter record.Record, storeHost netip.AddrPort) []byte {
	m, stale := letter.Message(), append(timer.Properties(), "RECONSUME_TIME", "MAX_RECONSUME_TIMES")
	if to.onlyFor != 0 {
		stale = append(stale, retry.PropertyTopic)
	}
	m.QueueID, m.Properties = to.queueFor(letter), m.Properties.Without(stale...)
	m.StoreHost, m.ReconsumeTimes, m.PreparedPosition = storeHost, 0, to.onlyFor
	return to.topic.AppendMessage(dst, m)
}

// queueFor keeps a message's priority, and the messages of one ordering key together.
func (to *route) queueFor(letter record.Record) int32 {
	if level, ok := remoting.ParseInt(letter.Properties().Get(priority.Property)); ok {
		i, _ := slices.BinarySearchFunc(to.queues, level, func(id int32, level int64) int { return int(int64(id) - level) })
		return to.queues[min(i, len(to.queues)-1)]
	}
	turn := uint64(letter.QueueOffset())
	if key := letter.Properties().Get(record.PropertyShardingKey); key != nil {
		turn = xxhash.Sum64(key)
	}
	return to.queues[turn%uint64(len(to.queues))]
}
