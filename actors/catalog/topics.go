package catalog

import (
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxQueuesPerTopic bounds the route that every client of a topic expands.
const MaxQueuesPerTopic = 100_000

// PutTopics makes or changes topics, all or none. Their Attributes are changes: see [ParseAttributeChanges].
func (c *Catalog) PutTopics(configs ...remoting.TopicConfig) error {
	for i := range configs {
		config := &configs[i]
		if err := checkUserTopic(config.Name); err != nil {
			return err
		}
		var current map[string]string
		if topic := c.Journal.Store().Topics.Named(config.Name); topic != nil {
			current = topic.Attributes
		}
		var err error
		if config.Attributes, err = changeAttributes(current, config.Attributes, checkTopicAttribute); err != nil {
			return err
		}
	}
	return c.putTopics(configs, true)
}

// EnsureTopics makes those of the topics that do not exist.
func (c *Catalog) EnsureTopics(configs ...remoting.TopicConfig) error {
	return c.putTopics(configs, false)
}

func (c *Catalog) putTopics(configs []remoting.TopicConfig, replace bool) error {
	var entries []byte
	var g growth
	var names []string
	for _, config := range configs {
		if err := checkTopic(&config); err != nil {
			return err
		}
		switch old := c.Journal.Store().Topics.Named(config.Name); {
		case old == nil:
			g.topics, g.queues = g.topics+1, g.queues+int(config.Queues())
		case replace:
			g.queues += max(int(config.Queues()-old.Queues()), 0)
		default:
			continue
		}
		entries, names = state.AppendPutTopic(entries, config, replace), append(names, config.Name)
	}
	if err := c.commit(entries, g); err != nil {
		return err
	}
	c.announce(names)
	return nil
}

// announce gives out what the table says, since another request may have won.
func (c *Catalog) announce(names []string) {
	var configs []remoting.TopicConfig
	for _, name := range names {
		if topic := c.Journal.Store().Topics.Named(name); topic != nil {
			configs = append(configs, c.advertised(topic))
		}
	}
	if len(configs) > 0 {
		c.Routes.Announce(configs...)
	}
}

// Advertised lists the topics as name servers should give them out.
func (c *Catalog) Advertised() []remoting.TopicConfig {
	topics := c.Journal.Store().Topics.All()
	configs := make([]remoting.TopicConfig, len(topics))
	for i, topic := range topics {
		configs[i] = c.advertised(topic)
	}
	return configs
}

func (c *Catalog) advertised(topic *state.Topic) remoting.TopicConfig {
	config := topic.TopicConfig
	config.Perm &= c.Config().BrokerPermission | remoting.PermInherit
	return config
}

func checkTopic(config *remoting.TopicConfig) error {
	if err := remoting.CheckTopicName(config.Name); err != nil {
		return err
	}
	if min(config.ReadQueues, config.WriteQueues) < 0 || config.Queues() > MaxQueuesPerTopic {
		return remoting.Errorf(remoting.InvalidParameter, "topic %s: %d read and %d write queues are outside the limit of 0 to %d",
			config.Name, config.ReadQueues, config.WriteQueues, MaxQueuesPerTopic)
	}
	if config.Perm < 0 || config.Perm > remoting.PermRead|remoting.PermWrite|remoting.PermInherit {
		return remoting.Errorf(remoting.InvalidParameter, "topic %s: perm %d is not a sum of 4 (read), 2 (write) and 1 (inherit)", config.Name, config.Perm)
	}
	if config.DedupWindow() > 0 && (strings.HasPrefix(config.Name, remoting.RetryPrefix) || strings.HasPrefix(config.Name, remoting.DLQPrefix)) {
		return remoting.Errorf(remoting.InvalidParameter, "topic %s cannot have a %s: each attempt at a message has the same key", config.Name, remoting.AttributeDedupWindow)
	}
	if config.FilterType != "MULTI_TAG" {
		config.FilterType = "SINGLE_TAG"
	}
	return nil
}

// AutoCreateTopic makes a topic for its first send.
func (c *Catalog) AutoCreateTopic(name, template string, queues int32) error {
	config, err := c.TopicForFirstSend(name, template, queues)
	if err != nil {
		return err
	}
	return c.EnsureTopics(config)
}

// TopicForFirstSend is what a send to an unknown topic would make, or why it may not. It does not block.
func (c *Catalog) TopicForFirstSend(name, template string, queues int32) (config remoting.TopicConfig, err error) {
	if err := remoting.CheckTopicName(name); err != nil {
		return config, err
	}
	store := c.Journal.Store()
	for _, prefix := range []string{remoting.RetryPrefix, remoting.DLQPrefix} {
		if group, ok := strings.CutPrefix(name, prefix); ok && store.Groups.Named(group) != nil {
			return remoting.NewTopicConfig(name, 1), nil
		}
	}
	if !c.Config().AutoCreateTopicEnable {
		return config, remoting.Errorf(remoting.TopicNotExist, "topic %s does not exist, and autoCreateTopicEnable is off", name)
	}
	model := store.Topics.Named(template)
	if model == nil || model.Perm&remoting.PermInherit == 0 {
		return config, remoting.Errorf(remoting.TopicNotExist, "topic %s does not exist, and %.200q is no template to make it from", name, template)
	}
	if queues <= 0 || queues > model.WriteQueues {
		queues = model.WriteQueues
	}
	config = remoting.NewTopicConfig(name, queues)
	config.Perm = model.Perm &^ remoting.PermInherit
	return config, nil
}

// DeleteTopics removes topics with their messages and offsets. One that does not exist is no error.
func (c *Catalog) DeleteTopics(names ...string) error {
	for _, name := range names {
		if err := checkUserTopic(name); err != nil {
			return err
		}
	}
	return c.deleteTopics(names...)
}

func (c *Catalog) deleteTopics(names ...string) error {
	var entries []byte
	for _, name := range names {
		if topic := c.Journal.Store().Topics.Named(name); topic != nil {
			entries = state.AppendDeleteTopic(entries, topic.ID)
		}
	}
	if err := c.commit(entries, growth{}); err != nil || entries == nil {
		return err
	}
	c.Routes.Withdraw(names...)
	c.announce(names) // a send may have made one again meanwhile
	return nil
}
