// Package assignment shares a topic's queues among the members of a group that leave that to the broker,
// and tells them whether to pull or to pop.
package assignment

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const routeTimeout = 2 * time.Second // the Java client waits 3 s for its assignment

// Service is safe for concurrent use. Its methods block.
type Service struct {
	Broker *broker.Broker
	// Route asks a name server, since a member asks one broker for its queues on all of them.
	Route func(ctx context.Context, topic string) (remoting.TopicRoute, error)
}

// SetMode stores a group's mode for a topic, and has its members ask for their queues again.
func (s *Service) SetMode(request remoting.RequestMode) error {
	switch {
	case strings.HasPrefix(request.Topic, remoting.RetryPrefix):
		return remoting.Errorf(remoting.NoPermission, "%.300q is a retry topic, which is always pulled", request.Topic)
	case request.Mode != remoting.ModePull && request.Mode != remoting.ModePop:
		return remoting.Errorf(remoting.InvalidParameter, "the mode is PULL or POP, not %.40q", request.Mode)
	}
	topic, err := s.Broker.Topic(request.Topic)
	if err != nil {
		return err
	}
	if _, err := s.Broker.Catalog.Group(request.Group); err != nil {
		return err
	}
	mode := state.ConsumeMode{Pop: request.Mode == remoting.ModePop, Share: request.Share}
	if err := s.Broker.Journal.Commit(state.AppendConsumeMode(nil, request.Group, topic.ID, mode)); err != nil {
		return err
	}
	for _, member := range s.Broker.Members.Of(members.Consumer, request.Group) {
		member.Peer.Notify(remoting.Command{Code: remoting.NotifyConsumerIDsChanged, Fields: map[string]string{"consumerGroup": request.Group}})
	}
	return nil
}

// Mode is how a group consumes a topic.
func (s *Service) Mode(group, topicName string) state.ConsumeMode {
	if strings.HasPrefix(topicName, remoting.RetryPrefix) {
		return state.ConsumeMode{}
	}
	store, cfg := s.Broker.Journal.Store(), s.Broker.Config()
	if topic := store.Topics.Named(topicName); topic != nil {
		if mode, ok := store.Pops.Mode(group, topic.ID); ok {
			return mode
		}
	}
	return state.ConsumeMode{Pop: !cfg.PullByDefault, Share: cfg.DefaultPopShareQueueNum}
}

// Assign lists a member's queues. It returns nil if the topic or the member is not known yet.
func (s *Service) Assign(q remoting.AssignmentQuery) ([]remoting.Assignment, error) {
	queues, err := s.queues(q)
	if queues == nil {
		return nil, err
	}
	mode, name := s.Mode(q.Group, q.Topic), remoting.ModePull
	if q.MessageModel != remoting.Broadcasting {
		if mode.Pop {
			name = remoting.ModePop
		}
		if queues, err = share(queues, s.Broker.Members.ConsumerIDs(q.Group), q, mode); queues == nil {
			return nil, err
		}
	}
	assigned := make([]remoting.Assignment, len(queues))
	for i, queue := range queues {
		assigned[i] = remoting.Assignment{Queue: queue, Mode: name}
	}
	return assigned, nil
}

// queues lists a topic's readable queues, in the order that clients sort them in.
func (s *Service) queues(q remoting.AssignmentQuery) ([]remoting.MessageQueue, error) {
	// A pulling Java client asks for the retry topic of its group's pops, which Apogee does without.
	if strings.HasPrefix(q.Topic, remoting.RetryPrefix+q.Group+"_") && s.Broker.Journal.Store().Topics.Named(q.Topic) == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), routeTimeout)
	defer cancel()
	route, err := s.Route(ctx, q.Topic)
	if remoting.StatusOf(err) == remoting.TopicNotExist {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	queues := []remoting.MessageQueue{}
	for _, held := range route.Queues {
		for id := int32(0); id < held.ReadQueues && held.Perm&remoting.PermRead != 0; id++ {
			queues = append(queues, remoting.MessageQueue{Topic: q.Topic, BrokerName: held.BrokerName, QueueID: id})
		}
	}
	slices.SortStableFunc(queues, func(a, b remoting.MessageQueue) int { return cmp.Compare(a.BrokerName, b.BrokerName) })
	return queues, nil
}
