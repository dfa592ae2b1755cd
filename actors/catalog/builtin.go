package catalog

import (
	"errors"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// reservedTopics are RocketMQ's own, where it parks messages. They do not exist here, and a client
// that writes to one expects an effect that a plain topic would not have.
var reservedTopics = []string{
	"SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
	"RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC", AbandonedTransactionsTopic, "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT",
}

// AbandonedTransactionsTopic takes the half messages whose checks have run out.
const AbandonedTransactionsTopic = "TRANS_CHECK_MAX_TIME_TOPIC"

// builtinGroups are those that RocketMQ's tools use, even where groups are not made on first use.
var builtinGroups = []string{"TOOLS_CONSUMER", "SELF_TEST_C_GROUP", "CID_ONSAPI_OWNER", "CID_ONSAPI_PERMISSION", "CID_ONSAPI_PULL", "CID_ONS-HTTP-PROXY"}

func isReserved(topic string) bool { return slices.Contains(reservedTopics, topic) }

// CheckSendable refuses the topics that only the broker writes to.
func CheckSendable(topic string) error {
	if isReserved(topic) {
		return remoting.Errorf(remoting.NoPermission, "topic %s is reserved and takes no sends", topic)
	}
	return nil
}

// IsSystemTopic tells whether RocketMQ's tools take a topic for the broker's own.
func IsSystemTopic(name string) bool {
	return name == remoting.TemplateTopic || isReserved(name) || strings.HasPrefix(name, "rmq_sys_")
}

func checkUserTopic(name string) error {
	if IsSystemTopic(name) {
		return remoting.Errorf(remoting.InvalidParameter, "topic %.200q is the broker's own", name)
	}
	return remoting.CheckTopicName(name)
}

// BuiltinTopics are those that clients and tools expect every broker to have.
func (c *Catalog) BuiltinTopics() []remoting.TopicConfig {
	cfg := c.Config()
	topics := []remoting.TopicConfig{
		remoting.NewTopicConfig(cfg.BrokerClusterName, 16),
		remoting.NewTopicConfig(cfg.BrokerName, 1),
		remoting.NewTopicConfig(cfg.BrokerClusterName+"_REPLY_TOPIC", 1),
		remoting.NewTopicConfig(cfg.MsgTraceTopicName, 1),
	}
	// A cluster or broker may have a name that no topic can.
	return slices.DeleteFunc(topics, func(t remoting.TopicConfig) bool { return remoting.CheckTopicName(t.Name) != nil })
}

// SystemTopics names the topics that tools should keep apart from the users' own.
func (c *Catalog) SystemTopics() []string {
	names := append([]string{remoting.TemplateTopic}, reservedTopics...)
	for _, topic := range c.BuiltinTopics() {
		names = append(names, topic.Name)
	}
	return names
}

// EnsureBuiltins brings the built-in topics and groups in line with the settings.
func (c *Catalog) EnsureBuiltins() error {
	groups := make([]remoting.GroupConfig, len(builtinGroups))
	for i, name := range builtinGroups {
		groups[i] = remoting.NewGroupConfig(name)
	}
	return errors.Join(c.EnsureTopics(c.BuiltinTopics()...), c.putGroups(groups, false), c.EnsureTemplate())
}

// EnsureTemplate keeps the template topic exactly while topics are made on first use: its route is what lets a producer try.
func (c *Catalog) EnsureTemplate() error {
	cfg := c.Config()
	if !cfg.AutoCreateTopicEnable {
		return c.deleteTopics(remoting.TemplateTopic)
	}
	template := remoting.NewTopicConfig(remoting.TemplateTopic, cfg.DefaultTopicQueueNums)
	template.Perm |= remoting.PermInherit
	old := c.Journal.Store().Topics.Named(template.Name)
	return c.putTopics([]remoting.TopicConfig{template}, old != nil && old.WriteQueues != template.WriteQueues)
}
