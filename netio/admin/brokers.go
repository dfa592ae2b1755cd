package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// ErrNoBroker means that the name servers know of none.
var ErrNoBroker = errors.New("no broker is registered")

// Broker is one process. Replicas share a name. That of [NewForBroker] is named by its address, and counts as a master.
type Broker struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	ID      int64  `json:"id"`
	Addr    string `json:"address"`
}

// IsMaster tells whether the broker takes changes.
func (b Broker) IsMaster() bool { return b.ID == remoting.MasterID }

// Brokers lists every replica, by name, with each master before its slaves.
func (c *Client) Brokers(ctx context.Context) ([]Broker, error) {
	if c.only != "" {
		return []Broker{{Name: c.only, Addr: c.only}}, nil
	}
	info, err := c.servers.Info(ctx)
	brokers := replicas(slices.Collect(maps.Values(info.Brokers)))
	if err == nil && len(brokers) == 0 {
		err = ErrNoBroker
	}
	return brokers, err
}

func replicas(groups []remoting.BrokerData) (brokers []Broker) {
	for _, group := range groups {
		for id, address := range group.Addrs {
			brokers = append(brokers, Broker{Cluster: group.Cluster, Name: group.Name, ID: id, Addr: address})
		}
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return brokers
}

// Readers lists one replica of each name: the master, or a slave while there is none.
func (c *Client) Readers(ctx context.Context) ([]Broker, error) {
	brokers, err := c.Brokers(ctx)
	return firstOfEachName(brokers), err
}

func firstOfEachName(brokers []Broker) []Broker {
	return slices.CompactFunc(brokers, func(a, b Broker) bool { return a.Name == b.Name })
}

// Masters lists the brokers that a change must reach, and fails if one is missing.
func (c *Client) Masters(ctx context.Context) ([]Broker, error) {
	brokers, err := c.Readers(ctx)
	return brokers, cmp.Or(err, requireMasters(brokers))
}

func requireMasters(brokers []Broker) error {
	for _, broker := range brokers {
		if !broker.IsMaster() {
			return fmt.Errorf("broker %q has no master; try again when it has one", broker.Name)
		}
	}
	return nil
}

// Holder is a broker that has a topic.
type Holder struct {
	Broker
	Queues remoting.QueueData
}

// Holders lists one replica of each broker that has a topic. For a topic that none has, the error is an [*UnknownError].
func (c *Client) Holders(ctx context.Context, topic string) ([]Holder, error) {
	holders, err := c.holdersIfAny(ctx, topic)
	if err == nil && len(holders) == 0 {
		names, _ := c.TopicNames(ctx) // only for a hint
		err = newUnknownError("topic", topic, names)
	}
	return holders, err
}

// MastersOf is [Client.Holders] for a change.
func (c *Client) MastersOf(ctx context.Context, topic string) (masters []Broker, err error) {
	holders, err := c.Holders(ctx, topic)
	for _, holder := range holders {
		masters = append(masters, holder.Broker)
	}
	return masters, cmp.Or(err, requireMasters(masters))
}

func (c *Client) holdersIfAny(ctx context.Context, topic string) (holders []Holder, err error) {
	if err := remoting.CheckTopicName(topic); err != nil {
		return nil, err
	}
	if c.only != "" {
		config, err := c.topicConfig(ctx, c.only, topic)
		if err != nil {
			return nil, unless(err, remoting.TopicNotExist)
		}
		return []Holder{{Broker{Name: c.only, Addr: c.only}, config.QueueData(c.only)}}, nil
	}
	route, err := c.servers.Route(ctx, topic)
	for _, broker := range firstOfEachName(replicas(route.Brokers)) {
		if i := slices.IndexFunc(route.Queues, func(q remoting.QueueData) bool { return q.BrokerName == broker.Name }); i >= 0 {
			holders = append(holders, Holder{broker, route.Queues[i]})
		}
	}
	return holders, unless(err, remoting.TopicNotExist)
}

func (c *Client) topicConfig(ctx context.Context, address, topic string) (remoting.TopicConfig, error) {
	return Ask[remoting.TopicConfig](ctx, c, address, Request(remoting.GetTopicConfig, "topic", topic))
}

// TopicNames lists every topic, sorted. Through a name server that needs no permission.
func (c *Client) TopicNames(ctx context.Context) ([]string, error) {
	if c.only != "" {
		configs, err := c.topicConfigs(ctx, c.only)
		return slices.Sorted(maps.Keys(configs)), err
	}
	list, err := c.servers.Topics(ctx)
	slices.Sort(list.Topics)
	return list.Topics, err
}

func (c *Client) topicConfigs(ctx context.Context, address string) (map[string]remoting.TopicConfig, error) {
	return readPages(ctx, c, address, listing{remoting.GetAllTopicConfig, "topicSeq", "maxTopicNum", "totalTopicNum"},
		func(page remoting.TopicConfigs) (map[string]remoting.TopicConfig, remoting.DataVersion) {
			return page.Table, page.DataVersion
		})
}
