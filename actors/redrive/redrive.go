// Package redrive gives a group its dead letters again, and has abandoned transactions checked again.
//
// Both wait in a topic. A redrive walks that topic at a set rate, and logs how far it has come in the same append as
// the messages that it sends. So each goes once, and the walk goes on by itself after a crash or a failover.
package redrive

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Limits on requests.
const (
	MaxRate   = 1_000_000
	MaxListed = 1024
)

// Transactions stands for the abandoned transactions where a group is asked for.
const Transactions = ""

// Service is a broker's redrives. It is safe for concurrent use, and its methods block.
type Service struct {
	broker   *broker.Broker
	actor    *supervise.Ref
	problems sync.Map // why a topic's redrive is held up, by its id
}

// Start starts the actor, which takes up any redrive that is unfinished.
func Start(b *broker.Broker) *Service {
	s := &Service{broker: b}
	s.actor = decider.Spawn(b.Tree, b.Journal, "redrive", 0, func(ctx *decider.Context) decider.Core { return newCore(s, ctx) })
	return s
}

// Close stops the actor.
func (s *Service) Close() { s.actor.Stop() }

func topicOf(group string) string {
	if group == Transactions {
		return catalog.AbandonedTransactionsTopic
	}
	return remoting.DLQPrefix + group
}

func groupOf(topic *state.Topic) (group string, setAside bool) {
	if topic.Name == catalog.AbandonedTransactionsTopic {
		return Transactions, true
	}
	group, setAside = strings.CutPrefix(topic.Name, remoting.DLQPrefix)
	return group, setAside && group != ""
}

// Begin starts to send back up to limit of the messages that wait now, in place of any redrive that runs.
// A limit of 0 only stops that one.
func (s *Service) Begin(group string, rate, limit int64) error {
	switch {
	case rate < 1 || rate > MaxRate:
		return remoting.Errorf(remoting.InvalidParameter, "the rate is 1 to %d messages a second, not %d", MaxRate, rate)
	case limit < 0:
		return remoting.Errorf(remoting.InvalidParameter, "cannot redrive %d messages", limit)
	}
	topic := s.broker.Journal.Store().Topics.Named(topicOf(group))
	if group != Transactions && limit > 0 {
		if _, err := s.broker.Catalog.ExistingGroup(group); err != nil {
			return err
		}
		if topic != nil {
			if err := s.broker.Catalog.EnsureTopics(remoting.NewTopicConfig(remoting.RetryPrefix+group, 1)); err != nil {
				return err
			}
		}
	}
	if topic == nil {
		return s.broker.Journal.Store().Refusal()
	}
	request := &order{topic: topic, rate: rate, limit: limit, done: make(chan error, 1)}
	s.actor.Send(request)
	return <-request.done
}

// All sums up the groups that have, or have had, dead letters.
func (s *Service) All() ([]remoting.DeadLetters, error) {
	all := []remoting.DeadLetters{}
	for _, topic := range s.broker.Journal.Store().Topics.All() {
		if group, ok := groupOf(topic); ok && group != Transactions {
			one, err := s.Of(group, 0)
			if err != nil {
				return nil, err
			}
			all = append(all, one)
		}
	}
	slices.SortFunc(all, func(a, b remoting.DeadLetters) int { return cmp.Compare(a.Group, b.Group) })
	return all, nil
}
