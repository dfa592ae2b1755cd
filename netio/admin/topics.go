package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// TypeAttribute is the attribute that says which kind of message a topic takes.
const TypeAttribute = "message.type"

// Topic is a topic on all its brokers. Where they differ, the permission and attributes are those of the first.
type Topic struct {
	Name       string            `json:"name"`
	Brokers    []string          `json:"brokers"`
	QueueCount int32             `json:"queueCount"`
	Permission string            `json:"permission"`
	Attributes map[string]string `json:"attributes"`
	Contents   *Contents         `json:"contents"` // nil if the user may list the topic but not look at it
}

// Contents is what a topic holds.
type Contents struct {
	Messages   int64   `json:"messages"`
	LastStored int64   `json:"lastStored"`
	InRate     float64 `json:"inRate"` // messages a second, over the last minute
}

// Queue holds the offsets from Min up to Max, which is the next to be written.
type Queue struct {
	Broker     string `json:"broker"`
	ID         int32  `json:"id"`
	Min        int64  `json:"minOffset"`
	Max        int64  `json:"maxOffset"`
	LastStored int64  `json:"lastStored"`
}

// TopicDetail is a topic with its queues and its consumers.
type TopicDetail struct {
	Topic
	Queues []Queue      `json:"queues"`
	Groups []TopicGroup `json:"groups"`
}

// TopicGroup is a group that consumes a topic.
type TopicGroup struct {
	Name string `json:"name"`
	Lag  *int64 `json:"lag"` // in this topic; nil if the user may not look at the group
}

// Topics lists topics by name.
func (c *Client) Topics(ctx context.Context, wanted Selection) (page Page[Topic], err error) {
	brokers, err := c.Readers(ctx)
	if err != nil {
		return page, err
	}
	internal, configs := map[string]bool{}, map[string][]placed{}
	for _, broker := range brokers {
		table, err := c.topicConfigs(ctx, broker.Addr)
		if err != nil {
			return page, err
		}
		for name, config := range table {
			configs[name] = append(configs[name], placed{broker, config})
		}
		system, err := Ask[remoting.TopicList](ctx, c, broker.Addr, Request(remoting.GetSystemTopicsFromBroker))
		if err != nil {
			return page, err
		}
		for _, name := range system.Topics {
			internal[name] = true
		}
	}
	names, total := wanted.pick(slices.Sorted(maps.Keys(configs)), func(name string) bool {
		return internal[name] || strings.HasPrefix(name, remoting.RetryPrefix) || strings.HasPrefix(name, remoting.DLQPrefix)
	})
	topics, err := Each(names, func(name string) (Topic, error) {
		detail, err := c.measure(ctx, configs[name], byTopic)
		return detail.Topic, unless(err, remoting.NoPermission, remoting.TopicNotExist)
	})
	return Page[Topic]{topics, total}, err
}

// placed is a topic's settings on one broker.
type placed struct {
	broker Broker
	config remoting.TopicConfig
}

func (c *Client) placings(ctx context.Context, topic string) ([]placed, error) {
	holders, err := c.Holders(ctx, topic)
	if err != nil {
		return nil, err
	}
	return Each(holders, func(h Holder) (placed, error) {
		config, err := c.topicConfig(ctx, h.Addr, topic)
		return placed{h.Broker, config}, err
	})
}

// measure returns the settings even with an error.
func (c *Client) measure(ctx context.Context, places []placed, g grain) (TopicDetail, error) {
	first := places[0].config
	d := TopicDetail{Name: first.Name, Permission: permissionName(first.Perm), Attributes: map[string]string{}, Queues: []Queue{}}
	maps.Copy(d.Attributes, first.Attributes)
	for _, p := range places {
		d.Brokers, d.QueueCount = append(d.Brokers, p.broker.Name), d.QueueCount+p.config.Queues()
	}
	var sum Contents
	for _, p := range places {
		stats, err := Ask[remoting.TopicStats](ctx, c, p.broker.Addr, Request(remoting.GetTopicStats, "topic", d.Name, remoting.FieldMerged, g))
		if err != nil {
			return d, err
		}
		for _, key := range slices.SortedFunc(maps.Keys(stats.Queues), remoting.MessageQueue.Compare) {
			q := stats.Queues[key]
			d.Queues = append(d.Queues, Queue{Broker: key.BrokerName, ID: key.QueueID, Min: q.Min, Max: q.Max, LastStored: q.LastStored})
			sum.Messages, sum.LastStored = sum.Messages+q.Max-q.Min, max(sum.LastStored, q.LastStored)
		}
		sum.InRate += stats.PutTPS
	}
	d.Contents = &sum
	return d, nil
}

// Topic describes one topic.
func (c *Client) Topic(ctx context.Context, name string) (d TopicDetail, err error) {
	places, err := c.placings(ctx, name)
	if err != nil {
		return d, err
	}
	if d, err = c.measure(ctx, places, byQueue); err != nil {
		return d, err
	}
	brokersOf := map[string][]Broker{}
	for _, p := range places {
		groups, err := c.groupsOf(ctx, p.broker, name)
		if err != nil {
			return d, err
		}
		for _, group := range groups {
			brokersOf[group] = append(brokersOf[group], p.broker)
		}
	}
	d.Groups, err = Each(slices.Sorted(maps.Keys(brokersOf)), func(group string) (TopicGroup, error) {
		var lag int64
		for _, broker := range brokersOf[group] {
			queues, _, err := c.progress(ctx, broker, group, name, byTopic)
			if err != nil {
				return TopicGroup{Name: group}, unless(err, remoting.NoPermission)
			}
			for _, q := range queues {
				lag += q.Lag
			}
		}
		return TopicGroup{group, &lag}, nil
	})
	return d, err
}

func (c *Client) groupsOf(ctx context.Context, broker Broker, topic string) ([]string, error) {
	list, err := Ask[remoting.GroupList](ctx, c, broker.Addr, Request(remoting.QueryTopicConsumers, "topic", topic))
	slices.Sort(list.Groups)
	return list.Groups, err
}
