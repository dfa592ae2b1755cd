package access

import (
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// inBody is a claim on what a JSON body names. As in the handlers, keys match in any letter case.
func inBody[T any](claim func(*check, *T)) claim {
	const quickToDecode = 4 << 10
	return func(c *check) {
		if len(c.request.Body) > quickToDecode && !c.mayBlock() {
			return
		}
		var body T
		if c.err = remoting.DecodeBody(c.request.Body, &body); c.err == nil {
			claim(c, &body)
		}
	}
}

// subscriptions asks nothing for a producer, whose group no rule is about.
func subscriptions(c *check, heartbeat *remoting.HeartbeatData) {
	for _, consumer := range heartbeat.Consumers {
		c.allowGroup(auth.Sub, consumer.Group)
		for _, subscription := range consumer.Subscriptions {
			c.allowConsumed(auth.Sub, subscription.Topic)
		}
	}
}

type clientConfig struct {
	Group            string
	SubscriptionData remoting.SubscriptionData
}

func checkedSubscription(c *check, body *clientConfig) {
	c.allowGroup(auth.Sub, body.Group)
	c.allowConsumed(auth.Sub, body.SubscriptionData.Topic)
}

type queueSet struct {
	ConsumerGroup string
	MQSet         []remoting.MessageQueue
}

func lockedQueues(c *check, body *queueSet) {
	c.allowGroup(auth.Sub, body.ConsumerGroup)
	for _, queue := range body.MQSet {
		c.allowConsumed(auth.Sub, queue.Topic)
	}
}

func batchAcks(c *check, body *remoting.BatchAcks) {
	for _, ack := range body.Acks {
		c.allowGroup(auth.Sub, ack.Group)
		c.allowConsumed(auth.Sub, ack.Topic)
	}
}

type consumption struct{ ConsumerGroup, Topic string }

func groupAndTopic(actions auth.Actions) func(*check, *consumption) {
	return func(c *check, body *consumption) {
		c.allowGroup(actions, body.ConsumerGroup)
		c.allowConsumed(actions, body.Topic)
	}
}

func topicConfigs(c *check, body *struct{ TopicConfigList []struct{ TopicName string } }) {
	for _, config := range body.TopicConfigList {
		c.allow(auth.Create, auth.OfTopic(config.TopicName))
	}
}

func deletedTopics(c *check, body *struct{ TopicList []string }) {
	for _, name := range body.TopicList {
		c.allow(auth.Delete, auth.OfTopic(name))
	}
}

type namedGroup struct{ GroupName string }

func groupConfig(c *check, config *namedGroup) { c.allowGroup(auth.Create, config.GroupName) }

func groupConfigs(c *check, body *struct{ GroupConfigList []namedGroup }) {
	for i := range body.GroupConfigList {
		groupConfig(c, &body.GroupConfigList[i])
	}
}

func deletedGroups(c *check, body *struct{ GroupNameList []string }) {
	for _, name := range body.GroupNameList {
		c.allowGroup(auth.Delete, name)
	}
}
