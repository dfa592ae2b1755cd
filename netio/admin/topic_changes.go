package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// DefaultQueues is how many queues a new topic has on each broker, unless it is told.
const DefaultQueues = 8

// TopicChange is what to set on a topic. A zero field sets nothing.
type TopicChange struct {
	Queues     int32             `json:"queues"`     // on each broker
	Permission string            `json:"permission"` // rw, r, w or none
	Attributes map[string]string `json:"attributes"` // an empty value removes one
}

func permissionNames() map[int32]string {
	return map[int32]string{0: "none", remoting.PermRead: "r", remoting.PermWrite: "w", remoting.PermRead | remoting.PermWrite: "rw"}
}

func permissionName(perm int32) string {
	return permissionNames()[perm&(remoting.PermRead|remoting.PermWrite)]
}

func (change TopicChange) request(config remoting.TopicConfig) (remoting.Command, error) {
	if change.Queues != 0 {
		config.ReadQueues, config.WriteQueues = change.Queues, change.Queues
	}
	for perm, name := range permissionNames() {
		if name == change.Permission {
			config.Perm = config.Perm&remoting.PermInherit | perm
		}
	}
	if change.Permission != "" && change.Permission != permissionName(config.Perm) {
		return remoting.Command{}, fmt.Errorf("a topic's permission is rw, r, w or none, not %.20q", change.Permission)
	}
	var attributes []string
	for _, key := range slices.Sorted(maps.Keys(change.Attributes)) {
		switch value := change.Attributes[key]; {
		case strings.ContainsAny(key+value, ",="):
			return remoting.Command{}, fmt.Errorf("attribute %.100q cannot hold a comma or an equals sign", key)
		case value == "":
			attributes = append(attributes, "-"+key)
		default:
			attributes = append(attributes, "+"+key+"="+value)
		}
	}
	return Request(remoting.UpdateTopic, "topic", config.Name, "defaultTopic", remoting.TemplateTopic,
		"readQueueNums", config.ReadQueues, "writeQueueNums", config.WriteQueues, "perm", config.Perm,
		"topicFilterType", config.FilterType, "topicSysFlag", config.SysFlag, "order", config.Order, "attributes", strings.Join(attributes, ",")), nil
}

// ErrExists means that there was nothing left to create.
var ErrExists = errors.New("exists already")

// CreateTopic makes a topic on each broker of a cluster that lacks it, and names those.
// The cluster may be left out if there is only one.
func (c *Client) CreateTopic(ctx context.Context, name, cluster string, settings TopicChange) ([]string, error) {
	request, err := settings.request(remoting.NewTopicConfig(name, DefaultQueues))
	if err != nil {
		return nil, err
	}
	holders, err := c.holdersIfAny(ctx, name)
	if err != nil {
		return nil, err
	}
	masters, err := c.mastersOfCluster(ctx, cluster)
	if err != nil {
		return nil, err
	}
	masters = slices.DeleteFunc(masters, func(b Broker) bool {
		return slices.ContainsFunc(holders, func(h Holder) bool { return h.Name == b.Name })
	})
	if len(masters) == 0 {
		return nil, fmt.Errorf("topic %s %w", name, ErrExists)
	}
	return c.change(ctx, masters, request)
}

func (c *Client) mastersOfCluster(ctx context.Context, cluster string) ([]Broker, error) {
	brokers, err := c.Readers(ctx)
	if err != nil || c.only != "" {
		return brokers, err
	}
	byCluster := map[string][]Broker{}
	for _, broker := range brokers {
		byCluster[broker.Cluster] = append(byCluster[broker.Cluster], broker)
	}
	if cluster == "" && len(byCluster) == 1 {
		cluster = brokers[0].Cluster
	}
	if byCluster[cluster] == nil {
		return nil, fmt.Errorf("name one of the clusters: %s", strings.Join(slices.Sorted(maps.Keys(byCluster)), ", "))
	}
	return byCluster[cluster], requireMasters(byCluster[cluster])
}

// change sends a request to all the brokers, and names those that carried it out, even with an error.
func (c *Client) change(ctx context.Context, brokers []Broker, request remoting.Command) ([]string, error) {
	return changeEach(brokers, func(b Broker) (string, error) {
		_, err := c.Call(ctx, b.Addr, request)
		return b.Name, err
	})
}

func changeEach[Item any](items []Item, do func(Item) (brokerName string, err error)) ([]string, error) {
	names, err := Each(items, func(item Item) (string, error) {
		name, err := do(item)
		if err != nil {
			return "", err
		}
		return name, nil
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

// UpdateTopic changes a topic wherever it is, and names those brokers.
func (c *Client) UpdateTopic(ctx context.Context, name string, change TopicChange) ([]string, error) {
	masters, err := c.MastersOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return changeEach(masters, func(b Broker) (string, error) {
		config, err := c.topicConfig(ctx, b.Addr, name)
		request, invalid := change.request(config)
		if err = cmp.Or(err, invalid); err == nil {
			_, err = c.Call(ctx, b.Addr, request)
		}
		return b.Name, err
	})
}

// DeleteTopic deletes a topic with its messages and its route, and names the brokers that had it.
func (c *Client) DeleteTopic(ctx context.Context, name string) ([]string, error) {
	masters, err := c.MastersOf(ctx, name)
	if err != nil {
		return nil, err
	}
	done, err := c.change(ctx, masters, Request(remoting.DeleteTopicInBroker, "topic", name))
	if err != nil {
		return done, err
	}
	return done, c.dropRoute(ctx, name)
}

// dropRoute is for RocketMQ's name servers, which keep a deleted topic's route until they are told.
// Apogee's have dropped it by now, and may not know the user.
func (c *Client) dropRoute(ctx context.Context, name string) error {
	return ForEach(c.nameServers, func(address string) error {
		if _, err := c.Call(ctx, address, Request(remoting.GetRoute, "topic", name)); remoting.StatusOf(err) == remoting.TopicNotExist {
			return nil
		}
		if _, err := c.Call(ctx, address, Request(remoting.DeleteTopicInNamesrv, "topic", name)); err != nil {
			return fmt.Errorf("topic %s is deleted, but a name server may still have its route: %w", name, err)
		}
		return nil
	})
}
