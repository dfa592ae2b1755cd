// Package lite serves lite topics: ordered queues under a parent topic, made by their first message, that each client
// subscribes to by name.
//
// [state.Lites] holds the topics, the subscriptions and the offsets, and package pop hands the messages out. This
// package checks requests, expires what is idle, and answers tools. It remembers only when it last heard from each client.
package lite

import (
	"bytes"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// propertyLightQueues asks for delivery to queues of any name, which RocketMQ builds its lite topics on.
const propertyLightQueues = "INNER_MULTI_DISPATCH"

// Service is a broker's lite topics. It is safe for concurrent use.
type Service struct {
	// HomeOf names the broker that takes a lite topic's gRPC sends. It is set while the broker starts.
	HomeOf func(parent, name string) (string, error)

	broker  *broker.Broker
	pops    *pop.Service
	sweeper *supervise.Ref
	clients clients
	adding  atomic.Int64 // subscriptions on their way to the log, so that requests side by side cannot pass the limit together
}

// Start starts expiry, while the broker starts. Its rule must come after those that park a message.
func Start(b *broker.Broker, pops *pop.Service) *Service {
	s := &Service{broker: b, pops: pops, clients: clients{byKey: map[clientKey]presence{}}}
	b.AddRule(s.address, remoting.PropertyLiteTopic, propertyLightQueues)
	b.Journal.Observe(&s.clients)
	s.sweeper = decider.Spawn(b.Tree, b.Journal, "lite", 0, s.newSweeper)
	return s
}

// Stop ends expiry.
func (s *Service) Stop() { s.sweeper.Stop() }

// address is the rule that puts a message in the lite topic that it names. A parked one gets there when it is released.
func (s *Service) address(d *messages.Draft) error {
	name := d.Properties.Get(remoting.PropertyLiteTopic)
	switch {
	case bytes.HasPrefix(d.Topic, []byte(remoting.RetryPrefix)) || bytes.HasPrefix(d.Topic, []byte(remoting.DLQPrefix)):
		return nil
	case name == nil && d.Properties.Get(propertyLightQueues) != nil:
		return remoting.Errorf(remoting.MessageIllegal, "light message queues (%s) are not supported; send to a lite topic", propertyLightQueues)
	case name == nil:
		return nil
	}
	if err := remoting.CheckLiteTopicName(name); err != nil {
		return err
	}
	parent, err := s.parent(string(d.Topic))
	if err != nil {
		return err
	}
	table, limit := s.broker.Journal.Store().Lites, s.broker.Config().MaxLiteTopics
	if count, _ := table.Count(); count >= limit {
		if _, exists := table.Named(parent.ID, name); !exists {
			return remoting.Errorf(remoting.TooManyLiteTopics, "lite topic %s would pass this broker's limit of %d (maxLiteTopics)", name, limit)
		}
	}
	if d.Kind == entry.Message {
		d.Trailer = entry.LiteTrailer(name)
	}
	return nil
}

func (s *Service) parent(name string) (*state.Topic, error) {
	topic, err := s.broker.Topic(name)
	if err == nil && !topic.HasLiteTopics() {
		return nil, remoting.Errorf(remoting.InvalidParameter, "topic %s has no lite topics: its message.type is not LITE", name)
	}
	return topic, err
}

// binding is a group and the parent whose lite topics it consumes.
type binding struct {
	remoting.LiteGroup
	group  string
	parent *state.Topic
}

// bind takes an empty topic to mean the group's own parent.
func (s *Service) bind(group, topic string) (b binding, err error) {
	config, err := s.broker.Catalog.ExistingGroup(group)
	if err != nil {
		return b, err
	}
	if b.group, b.LiteGroup = group, config.Lite(); b.Parent == "" {
		return b, remoting.Errorf(remoting.InvalidParameter, "group %s consumes no lite topics: it lacks the attribute %s", group, remoting.AttributeLiteParent)
	}
	if topic != "" && topic != b.Parent {
		return b, remoting.Errorf(remoting.InvalidParameter, "group %s consumes the lite topics of %s, not of %.200q", group, b.Parent, topic)
	}
	b.parent, err = s.parent(b.Parent)
	return b, err
}

// reader is whose set a client receives from. The clients of a wildcard group share one.
func (b *binding) reader(client string) state.LiteReader {
	if b.Wildcard {
		client = state.AllLiteTopics
	}
	return state.LiteReader{Group: b.group, TopicID: b.parent.ID, Client: client}
}
