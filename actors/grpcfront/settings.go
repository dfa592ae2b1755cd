package grpcfront

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Limits on what a client states about itself.
const (
	MaxClientTopics = 4096
	MaxSettingsSize = 256 << 10
)

func (s *Service) checkSettings(c *call, settings *mqv2.Settings) error {
	if size := proto.Size(settings); size > MaxSettingsSize {
		return refuse(mqv2.Code_BAD_REQUEST, "the settings take %d bytes, over the limit of %d", size, MaxSettingsSize)
	}
	topics, subscription := settings.GetPublishing().GetTopics(), settings.GetSubscription()
	if count := len(topics) + len(subscription.GetSubscriptions()); count > MaxClientTopics {
		return refuse(mqv2.Code_BAD_REQUEST, "the settings name %d topics, over the limit of %d", count, MaxClientTopics)
	}
	switch kind := settings.GetClientType(); {
	case kind == mqv2.ClientType_PRODUCER && subscription == nil:
		for _, topic := range topics {
			if err := c.mayUse(auth.Pub, topic.Name); err != nil {
				return err
			}
		}
		return nil
	case (kind == mqv2.ClientType_PUSH_CONSUMER || kind == mqv2.ClientType_SIMPLE_CONSUMER || isLiteClient(settings)) && subscription != nil:
		for _, entry := range subscription.Subscriptions {
			if err := c.mayUse(auth.Sub, entry.Topic.GetName()); err != nil {
				return err
			}
		}
		return c.mayJoin(subscription.Group.GetName())
	default:
		return refuse(mqv2.Code_UNRECOGNIZED_CLIENT_TYPE, "a client of type %s with these settings is not served", kind)
	}
}

// complete answers a client's settings with the server's.
func (s *Service) complete(c *call, stated *mqv2.Settings) (*mqv2.Settings, error) {
	if stated.GetSubscription() == nil {
		answer := proto.CloneOf(stated)
		answer.PubSub = &mqv2.Settings_Publishing{Publishing: &mqv2.Publishing{
			Topics: stated.GetPublishing().GetTopics(), MaxBodySize: int32(s.Broker.Config().MaxMessageSize), ValidateMessageType: true,
		}}
		answer.Metric = &mqv2.Metric{}
		answer.BackoffPolicy = &mqv2.RetryPolicy{MaxAttempts: 3, Strategy: exponential(10*time.Millisecond, time.Second, 2)}
		return answer, nil
	}
	// A master that has the client's topics has its group too. Failing that, any will do.
	for _, entry := range stated.GetSubscription().Subscriptions {
		if found, err := s.routeOf(entry.Topic.Name); err == nil {
			return askAny(c, found, &s.ops.group, stated)
		}
	}
	if s.Relay != "" {
		return s.ops.group.at(c, &master{name: s.name, addrs: []string{s.Relay}}, stated)
	}
	return s.groupHere(c, stated)
}

// groupHere completes a consumer's settings from its group, which it makes if need be.
func (s *Service) groupHere(_ *call, stated *mqv2.Settings) (*mqv2.Settings, error) {
	group, err := s.Broker.Catalog.Group(stated.GetSubscription().GetGroup().GetName())
	if err != nil {
		return nil, err
	}
	answer := proto.CloneOf(stated)
	subscription := answer.GetSubscription()
	subscription.Fifo, subscription.ReceiveBatchSize = new(group.ConsumeOrderly), new(int32(pop.MaxMessages))
	subscription.LongPollingTimeout = durationpb.New(usualPoll)
	answer.Metric, answer.BackoffPolicy = &mqv2.Metric{}, s.retryPolicyOf(group)
	return answer, completeLite(answer, group)
}

func exponential(initial, longest time.Duration, multiplier float32) *mqv2.RetryPolicy_ExponentialBackoff {
	return &mqv2.RetryPolicy_ExponentialBackoff{ExponentialBackoff: &mqv2.ExponentialBackoff{
		Initial: durationpb.New(initial), Max: durationpb.New(longest), Multiplier: multiplier,
	}}
}

// retryPolicyOf uses RocketMQ's defaults for what a group's policy leaves out, and keeps each pause to what a consumer may ask for.
func (s *Service) retryPolicyOf(group *remoting.GroupConfig) *mqv2.RetryPolicy {
	var stored struct {
		Type        string
		Exponential struct {
			Initial, Max int64
			Multiplier   float32
		} `json:"exponentialRetryPolicy"`
		Customized struct{ Next []int64 } `json:"customizedRetryPolicy"`
	}
	_ = json.Unmarshal(group.RetryPolicy, &stored) // it fills in what it can
	pause := func(millis int64) time.Duration {
		return time.Duration(min(max(millis, 0), MaxInvisible.Milliseconds())) * time.Millisecond
	}
	policy := &mqv2.RetryPolicy{MaxAttempts: min(max(group.RetryMaxTimes, 0), math.MaxInt32-1) + 1}
	if e := stored.Exponential; stored.Type == "EXPONENTIAL" {
		policy.Strategy = exponential(cmp.Or(pause(e.Initial), 5*time.Second), cmp.Or(pause(e.Max), 2*time.Hour), cmp.Or(e.Multiplier, 2))
		return policy
	}
	if len(stored.Customized.Next) == 0 {
		for _, level := range s.Broker.Config().MessageDelayLevel {
			stored.Customized.Next = append(stored.Customized.Next, level.Milliseconds())
		}
	}
	pauses := &mqv2.CustomizedBackoff{}
	for _, millis := range stored.Customized.Next {
		pauses.Next = append(pauses.Next, durationpb.New(pause(millis)))
	}
	policy.Strategy = &mqv2.RetryPolicy_CustomizedBackoff{CustomizedBackoff: pauses}
	return policy
}
