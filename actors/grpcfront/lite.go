package grpcfront

import (
	"cmp"
	"context"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/actors/lite"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func isLiteClient(settings *mqv2.Settings) bool {
	kind := settings.GetClientType()
	return kind == mqv2.ClientType_LITE_PUSH_CONSUMER || kind == mqv2.ClientType_LITE_SIMPLE_CONSUMER
}

// isLiteAnswer tells from a master's completed settings whether the group consumes lite topics.
func isLiteAnswer(answer *mqv2.Settings) bool {
	subscription := answer.GetSubscription()
	return subscription != nil && subscription.LiteSubscriptionQuota != nil
}

func checkPairing(isLiteClient, isLiteGroup bool, group string) error {
	switch {
	case isLiteClient == isLiteGroup:
		return nil
	case isLiteGroup:
		return refuse(mqv2.Code_ILLEGAL_CONSUMER_GROUP, "group %s takes only lite consumers: it has the attribute %s", group, remoting.AttributeLiteParent)
	}
	return refuse(mqv2.Code_ILLEGAL_CONSUMER_GROUP, "group %s takes no lite consumers: it lacks the attribute %s", group, remoting.AttributeLiteParent)
}

// checkParent is for a lite client.
func checkParent(group *remoting.GroupConfig, topic string) error {
	parent := group.Lite().Parent
	if parent != "" && parent != topic {
		return refuse(mqv2.Code_ILLEGAL_TOPIC, "group %s consumes the lite topics of %s, not of %s", group.Name, parent, topic)
	}
	return checkPairing(true, parent != "", group.Name)
}

// completeLite adds what a lite consumer needs to its settings.
func completeLite(answer *mqv2.Settings, group *remoting.GroupConfig) error {
	subscription := answer.GetSubscription()
	subscription.LiteSubscriptionQuota, subscription.MaxLiteTopicSize = nil, nil
	if !group.ConsumesLiteTopics() {
		return nil
	}
	subscription.LiteSubscriptionQuota, subscription.MaxLiteTopicSize = new(group.Lite().Quota), new(int32(remoting.MaxLiteTopicName))
	for _, entry := range subscription.Subscriptions {
		if err := checkParent(group, entry.Topic.GetName()); err != nil && isLiteClient(answer) {
			return err
		}
	}
	return nil
}

func checkLiteName(name string) error {
	return recode(mqv2.Code_ILLEGAL_LITE_TOPIC, remoting.CheckLiteTopicName(name))
}

// HomeOf names the broker that takes a lite topic's sends, or none if the parent is not writable.
func (s *Service) HomeOf(parent, name string) (brokerName string, err error) {
	found, err := s.routeOf(parent)
	if err != nil || s.writable(found, 0) == nil {
		return "", err
	}
	m, _ := queueFor(found, name)
	return m.name, nil
}

// servingPops is how a group's pops are served on this master. A client whose type does not fit the group is refused
// here too: the group may have changed since its handshake, or be another on this master, and it would get others' messages.
func (s *Service) servingPops(c *call, group *remoting.GroupConfig, plain func(pop.Request)) (func(pop.Request), error) {
	if stated := s.statedBy(c); stated != nil {
		if err := checkPairing(isLiteClient(stated), group.ConsumesLiteTopics(), group.Name); err != nil {
			return nil, err
		}
	}
	if !group.ConsumesLiteTopics() {
		return plain, nil
	}
	cl, err := s.clientOf(c)
	return func(r pop.Request) { s.Lites.Pop(r, cl.key.id, cl, plain) }, err
}

func (s *Service) statedBy(c *call) *mqv2.Settings {
	if cl := s.clients.find(keyOf(c)); cl != nil {
		return cl.stated()
	}
	return nil
}

// watcherOf keeps a client that may have its own lite topics from sharing a watch.
func (s *Service) watcherOf(c *call) string {
	if stated := s.statedBy(c); stated != nil && !isLiteClient(stated) {
		return ""
	}
	return c.header(headerClientID)
}

func checkSync(c *call, r *mqv2.SyncLiteSubscriptionRequest) error {
	if err := checkConsumer(c, r); err != nil {
		return err
	}
	if len(r.LiteTopicSet) > lite.MaxNames {
		return refuse(mqv2.Code_LITE_SUBSCRIPTION_QUOTA_EXCEEDED, "one call names at most %d lite topics, not %d", lite.MaxNames, len(r.LiteTopicSet))
	}
	for _, name := range r.LiteTopicSet {
		if err := checkLiteName(name); err != nil {
			return err
		}
	}
	return nil
}

// syncLite tells every master of the parent, since any of them may have messages of a lite topic.
func (s *Service) syncLite(c *call, r *mqv2.SyncLiteSubscriptionRequest) (*mqv2.SyncLiteSubscriptionResponse, error) {
	if err := checkSync(c, r); err != nil {
		return nil, err
	}
	found, err := s.routeOf(r.Topic.Name)
	if err != nil {
		return nil, err
	}
	var all errgroup.Group
	for _, m := range found.masters {
		all.Go(func() (err error) {
			defer s.contain(&err)
			_, err = s.ops.syncLite.at(c, m, r)
			return err
		})
	}
	return &mqv2.SyncLiteSubscriptionResponse{Status: ok}, cmp.Or(all.Wait(), found.blind)
}

func (s *Service) syncLiteHere(c *call, r *mqv2.SyncLiteSubscriptionRequest) (*mqv2.SyncLiteSubscriptionResponse, error) {
	cl, err := s.clientOf(c)
	if err != nil {
		return nil, err
	}
	group, err := s.Broker.Catalog.ExistingGroup(r.Group.Name)
	if err == nil {
		err = checkParent(group, r.Topic.Name)
	}
	if err != nil {
		return nil, err
	}
	return &mqv2.SyncLiteSubscriptionResponse{Status: ok}, s.Lites.Change(lite.Change{
		Action: lite.Action(r.Action.String()), Client: cl.key.id, Group: group.Name, Topic: r.Topic.Name, Names: r.LiteTopicSet, Origin: originOf(r.OffsetOption),
	}, cl)
}

func originOf(option *mqv2.OffsetOption) (start lite.Origin) {
	switch o := option.GetOffsetType().(type) {
	case *mqv2.OffsetOption_Offset:
		start.Offset = &o.Offset
	case *mqv2.OffsetOption_TailN:
		start.Back = &o.TailN
	case *mqv2.OffsetOption_Timestamp:
		start.Time = &o.Timestamp
	}
	switch option.GetPolicy() {
	case mqv2.OffsetOption_MIN:
		start.Offset = new(int64(0))
	case mqv2.OffsetOption_MAX:
		start.Offset = new(int64(math.MaxInt64))
	}
	return start
}

// leaveLiteTopics is for a client that says goodbye. One that only loses its node keeps them, and goes on at another.
func (s *Service) leaveLiteTopics(c *call) {
	stated := s.statedBy(c)
	if !isLiteClient(stated) {
		return
	}
	ctx, cancel := context.WithTimeout(c, lookUpTimeout)
	defer cancel()
	for _, entry := range stated.GetSubscription().GetSubscriptions() {
		_, _ = s.syncLite(c.under(ctx), &mqv2.SyncLiteSubscriptionRequest{ // or its silence ends them
			Action: mqv2.LiteSubscriptionAction_COMPLETE_REMOVE, Group: stated.GetSubscription().Group, Topic: entry.Topic,
		})
	}
}

func unsubscribeCommand(notice remoting.Command) command {
	return func() *mqv2.TelemetryCommand {
		return &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_NotifyUnsubscribeLiteCommand{
			NotifyUnsubscribeLiteCommand: &mqv2.NotifyUnsubscribeLiteCommand{LiteTopic: notice.Fields["liteTopic"]},
		}}
	}
}
