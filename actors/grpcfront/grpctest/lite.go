package grpctest

import "github.com/apogee-mq/apogee/messages/mqv2"

// InLite gives a message a lite topic.
func InLite(name string) func(*mqv2.SystemProperties) {
	return func(p *mqv2.SystemProperties) { p.LiteTopic = &name }
}

// JoinLite greets as a lite simple consumer.
func (c *Consumer) JoinLite() Stream {
	c.t.Helper()
	return c.Greet(&mqv2.Settings{
		ClientType: mqv2.ClientType_LITE_SIMPLE_CONSUMER.Enum(),
		PubSub: &mqv2.Settings_Subscription{Subscription: &mqv2.Subscription{
			Group: Named(c.Group), Subscriptions: []*mqv2.SubscriptionEntry{{Topic: Named(c.Topic)}},
		}},
	})
}

// Sync changes the client's set of lite topics.
func (c *Consumer) Sync(action mqv2.LiteSubscriptionAction, option *mqv2.OffsetOption, names ...string) *mqv2.Status {
	c.t.Helper()
	return Do(c.Client, c.SyncLiteSubscription, &mqv2.SyncLiteSubscriptionRequest{
		Action: action, Group: Named(c.Group), Topic: Named(c.Topic), LiteTopicSet: names, OffsetOption: option,
	}).Status
}

// Subscribe requires lite topics to be added to the client's set.
func (c *Consumer) Subscribe(names ...string) {
	c.t.Helper()
	Expect(c.t, mqv2.Code_OK, c.Sync(mqv2.LiteSubscriptionAction_PARTIAL_ADD, nil, names...))
}
