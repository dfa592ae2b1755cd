package broker

import (
	"cmp"
	"time"

	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// youngBytes is how far back in the log a queue may begin and still be read from its start by a new group.
const youngBytes = 4 << 30

// Heartbeat records a client's groups, and makes those that are new. A group that cannot be joined does not keep it out of the others;
// the error is that of the first.
func (b *Broker) Heartbeat(client members.Client, data remoting.HeartbeatData) (err error) {
	now := time.Now()
	for _, producer := range data.Producers {
		err = cmp.Or(err, b.Members.JoinProducers(client, producer.Group, now))
	}
	follower, findGroup := b.Journal.Store().Follower, b.Catalog.Group
	if follower {
		findGroup = b.readingGroup
	}
	for _, consumer := range data.Consumers {
		group, groupErr := findGroup(consumer.Group)
		if remoting.StatusOf(groupErr) == remoting.SubscriptionGroupNotExist {
			continue // its pulls will say so; an error here would stop the client's other groups
		}
		if groupErr == nil {
			groupErr = b.Members.JoinConsumers(client, consumer, now)
		}
		if groupErr == nil && !follower && consumer.MessageModel != remoting.Broadcasting {
			groupErr = b.Catalog.EnsureRetryTopic(group)
		}
		err = cmp.Or(err, groupErr)
	}
	return err
}

// CommitOffset stores a group's place in a queue, without blocking. It calls done once that is in the log,
// or at once if wait is off.
func (b *Broker) CommitOffset(group, topicName string, queueID int32, offset int64, wait bool, done func(error)) {
	if _, err := b.readingGroup(group); err != nil {
		done(err)
		return
	}
	topic, err := b.Topic(topicName)
	switch {
	case err != nil && offset == 0 && topicName == remoting.RetryPrefix+group:
		done(nil) // which is where it would start anyway
	case err != nil:
		done(err)
	case queueID < 0 || queueID >= topic.Queues():
		done(remoting.Errorf(remoting.InvalidParameter, "topic %s has no queue %d: it has %d", topicName, queueID, topic.Queues()))
	case offset < 0:
		done(remoting.Errorf(remoting.InvalidParameter, "offset %d is negative", offset))
	default:
		if !wait {
			defer done(nil)
			done = nil
		}
		b.Offsets.Commit(done, state.Commit{Group: group, TopicID: topic.ID, QueueID: queueID, Offset: offset})
	}
}

// CommittedOffset is a group's place in a queue, if it has one.
func (b *Broker) CommittedOffset(group, topicName string, queueID int32) (offset int64, ok bool, err error) {
	topic := b.Journal.Store().Topics.Named(topicName)
	if topic == nil {
		return 0, false, nil
	}
	return b.Offsets.At(state.Cursor{Group: group, TopicID: topic.ID, QueueID: queueID})
}

// StartsAtZero tells whether a group with no offset should read a queue from its start, whatever it would choose
// itself. That holds for an empty or young queue, so that a message sent while the group starts is not skipped.
func (b *Broker) StartsAtZero(group, topicName string, queueID int32) bool {
	if b.Members.Consumers(group, func(m *members.Member) bool { return m.ConsumeFromWhere == remoting.ConsumeFromTime }) != nil {
		return false
	}
	store := b.Journal.Store()
	topic := store.Topics.Named(topicName)
	if topic == nil {
		return topicName == remoting.RetryPrefix+group
	}
	queue := store.Topics.Queue(topic.ID, queueID)
	start, end := store.Extent()
	return queue.Next == 0 || queue.Min == 0 && queue.MinPosition >= max(start, end-youngBytes)
}
