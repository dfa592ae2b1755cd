package admin

import (
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

// Lag is what a group has yet to consume. It counts messages that the group's filter will pass over too.
type Lag struct {
	Ready    int64         // waiting to be handed out
	InFlight int64         // handed out and not yet confirmed
	Age      time.Duration // of the oldest of either
	ReadyAge time.Duration // of the oldest that is ready
}

// Messages is the whole lag.
func (l Lag) Messages() int64 { return l.Ready + l.InFlight }

// Add sums the counts and keeps the greater age.
func (l *Lag) Add(other Lag) {
	*l = Lag{l.Ready + other.Ready, l.InFlight + other.InFlight, max(l.Age, other.Age), max(l.ReadyAge, other.ReadyAge)}
}

// QueueProgress is a group's place in one queue.
type QueueProgress struct {
	Lag
	Committed, Max int64
}

// TopicProgress is a group's place in one topic.
type TopicProgress struct {
	Lag
	Topic  *state.Topic
	Queues []QueueProgress // the readable ones, by id
	Out    stats.Figures
}

// GroupProgress is a group's place in all that it consumes.
type GroupProgress struct {
	Lag
	Topics []TopicProgress // by name
}

// GroupProgress covers the topics of [Admin.TopicsOf]. It reads a message or two of each queue that lags.
func (a *Admin) GroupProgress(group string) (p GroupProgress, err error) {
	for _, topic := range a.TopicsOf(group) {
		progress, err := a.TopicProgress(group, topic)
		if err != nil {
			return p, err
		}
		p.Topics = append(p.Topics, progress)
		p.Add(progress.Lag)
	}
	return p, nil
}

// TopicProgress takes a group with no offset in a queue to be at its start.
func (a *Admin) TopicProgress(group string, topic *state.Topic) (TopicProgress, error) {
	p := TopicProgress{Topic: topic, Queues: make([]QueueProgress, topic.ReadQueues), Out: a.broker.Stats.Out(group, topic.ID)}
	all, err := a.broker.Progress(group, topic)
	if err != nil {
		return p, a.broker.ReadFailed(err)
	}
	for id, progress := range all {
		queue, err := a.broker.Journal.Store().Queue(topic.ID, int32(id))
		if err != nil {
			return p, a.broker.ReadFailed(err)
		}
		lag := Lag{Ready: progress.Ready, InFlight: progress.InFlight}
		if lag.Messages() > 0 {
			lag.Age = a.age(&queue, progress.Committed)
		}
		if lag.Ready > 0 {
			if lag.ReadyAge = lag.Age; lag.InFlight > 0 {
				lag.ReadyAge = a.age(&queue, queue.Next-lag.Ready)
			}
		}
		p.Queues[id] = QueueProgress{lag, progress.Committed, queue.Next}
		p.Add(lag)
	}
	return p, nil
}

func (a *Admin) age(queue *storage.Queue, offset int64) time.Duration {
	if stored := a.storeTime(queue, max(offset, queue.Min)); stored > 0 {
		return max(time.Since(time.UnixMilli(stored)), 0)
	}
	return 0
}

// StoredAt is when the message at an offset was stored.
func (a *Admin) StoredAt(topic *state.Topic, queueID int32, offset int64) int64 {
	queue, err := a.broker.Journal.Store().Queue(topic.ID, queueID)
	if err != nil {
		return 0
	}
	return a.storeTime(&queue, offset)
}

// TopicsOf lists, by name, the topics whose progress the broker keeps for a group: those that its members
// subscribe to, or, while there are none, those that it has offsets in. Broadcasting members keep their own.
func (a *Admin) TopicsOf(group string) (topics []*state.Topic) {
	store := a.broker.Journal.Store()
	var names []string
	for _, member := range a.broker.Members.Of(members.Consumer, group) {
		if member.MessageModel != remoting.Broadcasting {
			for name := range member.Subscriptions {
				names = append(names, name)
			}
		}
	}
	if names == nil {
		names = a.topicsWithOffsets(group)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if topic := store.Topics.Named(name); topic != nil {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (a *Admin) topicsWithOffsets(group string) []string {
	store, names := a.broker.Journal.Store(), []string{}
	for _, id := range store.Offsets.TopicsOf(group) {
		if topic := store.Topics.WithID(id); topic != nil {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return names
}

// GroupsOf lists, sorted, the groups that subscribe to a topic or have an offset in it.
func (a *Admin) GroupsOf(topicName string) []string {
	store, groups := a.broker.Journal.Store(), []string{}
	if topic := store.Topics.Named(topicName); topic != nil {
		groups = append(groups, store.Offsets.GroupsOf(topic.ID)...)
	}
	for _, group := range a.broker.Members.Groups(members.Consumer) {
		if a.broker.Members.Subscription(nil, group, topicName) != nil {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}
