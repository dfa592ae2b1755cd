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

// CreateGroup makes a group on each broker of a cluster that lacks it, and names those.
func (c *Client) CreateGroup(ctx context.Context, cluster string, config remoting.GroupConfig) ([]string, error) {
	having, err := c.brokersWith(ctx, config.Name)
	if _, unknown := errors.AsType[*UnknownError](err); err != nil && !unknown {
		return nil, err
	}
	masters, err := c.mastersOfCluster(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if masters = slices.DeleteFunc(masters, func(b Broker) bool { return slices.Contains(having, b) }); len(masters) == 0 {
		return nil, fmt.Errorf("group %s %w", config.Name, ErrExists)
	}
	request, err := remoting.JSONBody(config)
	if err != nil {
		return nil, err
	}
	request.Code = remoting.UpdateGroup
	return c.change(ctx, masters, request)
}

// DeleteGroup deletes a group with its offsets, retries and dead letters, and names the brokers that had it.
func (c *Client) DeleteGroup(ctx context.Context, name string) ([]string, error) {
	masters, err := c.brokersWith(ctx, name)
	if err := cmp.Or(err, requireMasters(masters)); err != nil {
		return nil, err
	}
	// The topics go first, so that the group is still there to be deleted again if they fail.
	var staleRoutes error
	for _, topic := range []string{remoting.DLQPrefix + name, remoting.RetryPrefix + name} {
		holders, err := c.holdersIfAny(ctx, topic)
		if len(holders) > 0 {
			if _, err = c.change(ctx, masters, Request(remoting.DeleteTopicInBroker, "topic", topic)); err == nil {
				// Apogee gives every retry topic a route, so there a refusal leaves nothing behind.
				staleRoutes = errors.Join(staleRoutes, unless(c.dropRoute(ctx, topic), remoting.NoPermission))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	done, err := c.change(ctx, masters, Request(remoting.DeleteGroup, "groupName", name, "cleanOffset", true))
	return done, errors.Join(err, staleRoutes)
}

// Times of a [Reset] that are no clock's.
const (
	Earliest = 0
	Latest   = -1
)

// Reset asks to move a group to the first message stored at or after a time.
type Reset struct {
	Group  string `json:"group"`
	Topic  string `json:"topic"` // empty for all that the group consumes, but for its retries
	Time   int64  `json:"time"`
	DryRun bool   `json:"dryRun"`
}

// Move is what a reset does to one queue.
type Move struct {
	Topic   string `json:"topic"`
	Broker  string `json:"broker"`
	QueueID int32  `json:"queue"`
	From    int64  `json:"from"`
	To      int64  `json:"to"`
}

// Reset moves a group, whose running consumers follow. It returns the moves that were made, even with an error.
func (c *Client) Reset(ctx context.Context, r Reset) ([]Move, error) {
	group, err := c.Group(ctx, r.Group)
	if err != nil {
		return nil, err
	}
	topics := group.Activity.Topics
	if r.Topic != "" {
		topics = []string{r.Topic}
	} else if len(topics) == 0 {
		return nil, fmt.Errorf("group %s has consumed nothing yet; name the topic", r.Group)
	}
	moves := []Move{}
	for _, r.Topic = range topics {
		masters, err := c.MastersOf(ctx, r.Topic)
		if err != nil {
			return moves, err
		}
		// A broker that lacks the group has given it nothing.
		masters = slices.DeleteFunc(masters, func(b Broker) bool { return !slices.Contains(group.Brokers, b.Name) })
		if len(masters) == 0 {
			return moves, fmt.Errorf("group %s is on none of the brokers of topic %s", r.Group, r.Topic)
		}
		made, err := Each(masters, func(b Broker) ([]Move, error) { return c.resetOn(ctx, b, r) })
		if moves = append(moves, slices.Concat(made...)...); err != nil {
			return moves, err
		}
	}
	return moves, nil
}

func (c *Client) resetOn(ctx context.Context, broker Broker, r Reset) (moves []Move, err error) {
	before, _, err := c.progress(ctx, broker, r.Group, r.Topic, byQueue)
	if err != nil {
		return nil, err
	}
	if r.DryRun {
		return Each(before, func(q Progress) (move Move, err error) {
			move = Move{q.Topic, q.Broker, q.QueueID, q.Offset, q.End}
			if r.Time != Latest {
				move.To, err = c.offsetAt(ctx, broker.Addr, r.Topic, q.QueueID, r.Time)
			}
			return move, err
		})
	}
	after, err := Ask[remoting.ResetOffsets](ctx, c, broker.Addr,
		Request(remoting.ResetOffset, "group", r.Group, "topic", r.Topic, "timestamp", r.Time, "isForce", true, "queueId", -1))
	from := map[int32]int64{}
	for _, q := range before {
		from[q.QueueID] = q.Offset
	}
	for _, key := range slices.SortedFunc(maps.Keys(after.Queues), remoting.MessageQueue.Compare) {
		moves = append(moves, Move{key.Topic, key.BrokerName, key.QueueID, from[key.QueueID], after.Queues[key]})
	}
	return moves, err
}

func (c *Client) offsetAt(ctx context.Context, address, topic string, queueID int32, time int64) (int64, error) {
	return c.askNumber(ctx, address, Request(remoting.SearchOffsetByTimestamp, "topic", topic, "queueId", queueID, "timestamp", time), "offset")
}
