package admin

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxFound is the most messages that one broker is asked for by key.
const MaxFound = 64

// Search is a message's id, of either kind, or one of its keys.
type Search struct {
	ID, Key   string
	Topic     string // empty for every topic that the user may read
	BodyLimit int    // bytes to keep of each body; 0 for all
}

// Find returns the messages oldest first. If there is none, the error is an [*UnknownError].
// A retry or a dead letter is a copy with the same id and keys, and is found in its own topic.
func (c *Client) Find(ctx context.Context, s Search) (found []*Message, err error) {
	if (s.ID == "") == (s.Key == "") {
		return nil, errors.New("give either a message's id or a key")
	}
	brokers, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	// The two kinds of id look alike. The address in one is never dialled: it may be anybody's.
	host, position, err := record.ParseID(s.ID)
	mayBeOffsetID := err == nil && position >= 0 && strings.EqualFold(string(record.AppendID(nil, host, position)), s.ID)
	if i := slices.IndexFunc(brokers, func(b Broker) bool { return b.Addr == host.String() }); mayBeOffsetID && i >= 0 {
		return c.messageAt(ctx, brokers[i], position, s.BodyLimit)
	}
	brokers = firstOfEachName(brokers)
	if found, err = c.findByKey(ctx, brokers, s); err != nil || len(found) > 0 {
		return found, err
	}
	if mayBeOffsetID { // the broker may have moved since, or a replica taken its place
		for _, broker := range brokers {
			if found, _ := c.messageAt(ctx, broker, position, s.BodyLimit); len(found) == 1 && strings.EqualFold(found[0].OffsetID, s.ID) {
				return found, nil
			}
		}
	}
	if s.ID == "" {
		return nil, &UnknownError{Kind: "message with the key", Name: s.Key}
	}
	return nil, &UnknownError{Kind: "message with the id", Name: s.ID}
}

func (c *Client) messageAt(ctx context.Context, broker Broker, position int64, bodyLimit int) ([]*Message, error) {
	response, err := c.Call(ctx, broker.Addr, Request(remoting.ViewMessageByID, "offset", position))
	if err != nil {
		return nil, err
	}
	return decodeMessages(response.Body, broker, bodyLimit)
}

func (c *Client) findByKey(ctx context.Context, brokers []Broker, s Search) (found []*Message, err error) {
	topics := []string{s.Topic}
	if s.Topic != "" {
		_, err = c.Holders(ctx, s.Topic)
	} else {
		topics, err = c.TopicNames(ctx)
		topics = slices.DeleteFunc(topics, func(topic string) bool { return topic == traceTopic || isRetryTopic(topic) })
	}
	if err != nil {
		return nil, err
	}
	refusals := make(chan error, len(topics)*len(brokers))
	for _, broker := range brokers {
		each, err := Each(topics, func(topic string) ([]*Message, error) {
			messages, err := c.query(ctx, broker, Search{s.ID, s.Key, topic, s.BodyLimit})
			if remoting.StatusOf(err) == remoting.NoPermission {
				refusals <- err
				return nil, nil
			}
			return messages, err
		})
		if found = append(found, slices.Concat(each...)...); err != nil {
			return nil, err
		}
	}
	if len(refusals) > 0 && len(refusals) == cap(refusals) {
		return nil, <-refusals
	}
	slices.SortFunc(found, (*Message).compare)
	return found, nil
}

// query asks one broker's index of one topic.
func (c *Client) query(ctx context.Context, broker Broker, s Search) ([]*Message, error) {
	indexType := "K"
	if s.ID != "" {
		indexType = "U"
	}
	response, err := c.Call(ctx, broker.Addr, Request(remoting.QueryMessage, "topic", s.Topic, "key", s.ID+s.Key, "maxNum", MaxFound,
		"beginTimestamp", 0, "endTimestamp", math.MaxInt64, "indexType", indexType))
	if err != nil {
		return nil, unless(err, remoting.QueryNotFound)
	}
	messages, err := decodeMessages(response.Body, broker, s.BodyLimit)
	// RocketMQ's index holds hashes, and leaves it to its caller to drop what only shares one.
	return slices.DeleteFunc(messages, func(m *Message) bool { return m.ID != s.ID && !slices.Contains(m.Keys, s.Key) }), err
}
