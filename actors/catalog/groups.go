package catalog

import (
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const maxRetryPolicySize = 4 << 10

// PutGroups makes or changes groups, all or none. Their Attributes are changes: see [ParseAttributeChanges].
func (c *Catalog) PutGroups(configs ...remoting.GroupConfig) error {
	for i := range configs {
		config := &configs[i]
		var current map[string]string
		if group := c.Journal.Store().Groups.Named(config.Name); group != nil {
			current = group.Attributes
		}
		var err error
		if config.Attributes, err = changeAttributes(current, config.Attributes, checkGroupAttribute); err != nil {
			return err
		}
	}
	return c.putGroups(configs, true)
}

func (c *Catalog) putGroups(configs []remoting.GroupConfig, replace bool) error {
	var entries []byte
	var g growth
	for _, config := range configs {
		if err := checkGroup(&config); err != nil {
			return err
		}
		if c.Journal.Store().Groups.Named(config.Name) == nil {
			g.groups++
		} else if !replace {
			continue
		}
		entries = state.AppendPutGroup(entries, config, replace)
	}
	return c.commit(entries, g)
}

func checkGroup(config *remoting.GroupConfig) error {
	if err := remoting.CheckGroupName(config.Name); err != nil {
		return err
	}
	if len(config.RetryPolicy) > maxRetryPolicySize {
		return remoting.Errorf(remoting.InvalidParameter, "group %s: its retry policy is over the limit of %d bytes", config.Name, maxRetryPolicySize)
	}
	if len(config.RetryPolicy) == 0 || string(config.RetryPolicy) == "null" {
		config.RetryPolicy = remoting.NewGroupConfig("").RetryPolicy
	}
	return nil
}

// Group returns a group, and makes it on first use if the settings allow.
func (c *Catalog) Group(name string) (*remoting.GroupConfig, error) {
	if group := c.Journal.Store().Groups.Named(name); group != nil {
		return group, nil
	}
	if !c.Config().AutoCreateSubscriptionGroup {
		return nil, remoting.Errorf(remoting.SubscriptionGroupNotExist, "group %.200q does not exist, and autoCreateSubscriptionGroup is off", name)
	}
	if err := c.putGroups([]remoting.GroupConfig{remoting.NewGroupConfig(name)}, false); err != nil {
		return nil, err
	}
	return c.ExistingGroup(name)
}

// ExistingGroup returns a group or says that there is none. It does not block.
func (c *Catalog) ExistingGroup(name string) (*remoting.GroupConfig, error) {
	if group := c.Journal.Store().Groups.Named(name); group != nil {
		return group, nil
	}
	return nil, remoting.Errorf(remoting.SubscriptionGroupNotExist, "group %.200q does not exist", name)
}

// EnsureRetryTopic makes the topic that a group's failed messages come back through.
func (c *Catalog) EnsureRetryTopic(group *remoting.GroupConfig) error {
	return c.EnsureTopics(remoting.NewTopicConfig(remoting.RetryPrefix+group.Name, max(group.RetryQueues, 1)))
}

// DeleteGroups removes groups and, if forget is set, their offsets. One that does not exist is no error.
func (c *Catalog) DeleteGroups(forget bool, names ...string) error {
	var entries []byte
	for _, name := range names {
		if err := remoting.CheckGroupName(name); err != nil {
			return err
		}
		entries = state.AppendDeleteGroup(entries, name, forget)
	}
	return c.commit(entries, growth{})
}
