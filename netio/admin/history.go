package admin

import (
	"context"
	"slices"

	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// What has become of a message in a group.
const (
	Consumed     = "consumed or skipped"
	InFlight     = "handed out"
	Waiting      = "not yet consumed"
	Filtered     = "filtered out"
	Retried      = "retried"
	DeadLettered = "dead letter"
	Broadcast    = "unknown: broadcast members keep their own offsets"
	LiteExpired  = "unknown: its lite topic has expired"
	Hidden       = "unknown: no permission"
)

// History is a message, and what has become of it.
type History struct {
	*Message
	// Held tells that this is the form in which a delayed message or a transaction was stored, which no consumer sees.
	// Once it is due or committed, the message is stored again under the same id.
	Held   bool         `json:"held"`
	Groups []Outcome    `json:"groups"`
	Trace  []TraceEvent `json:"trace"`
}

// Outcome is what a group has done with a message. Offsets do not tell a message that was consumed from one that
// a reset or a filter passed over.
type Outcome struct {
	Group   string `json:"group"`
	State   string `json:"state"`
	Retries int32  `json:"retries,omitempty"`
}

// History asks about a message that this client has found or read. It leaves out what the user may not look at.
func (c *Client) History(ctx context.Context, m *Message) (h History, err error) {
	h = History{Message: m, Groups: []Outcome{}}
	if h.Trace, err = c.trace(ctx, m.ID); err != nil {
		return h, err
	}
	if h.Held, err = c.isHeld(ctx, m); h.Held || err != nil {
		return h, unless(err, remoting.NoPermission)
	}
	groups, err := c.groupsFor(ctx, m)
	if err != nil {
		return h, unless(err, remoting.NoPermission)
	}
	groups = slices.DeleteFunc(groups, func(group string) bool { return m.onlyFor != 0 && m.onlyFor != record.OnlyFor(group) })
	h.Groups, err = Each(groups, func(group string) (Outcome, error) {
		outcome, err := c.outcome(ctx, m, group)
		if remoting.StatusOf(err) == remoting.NoPermission {
			return Outcome{Group: group, State: Hidden}, nil
		}
		return outcome, err
	})
	return h, err
}

func (c *Client) isHeld(ctx context.Context, m *Message) (bool, error) {
	if real := m.Properties[record.PropertyRealTopic]; real != "" && real != m.Topic && !isCopy(m) {
		return true, nil // RocketMQ parks it in a topic of its own
	}
	if m.Offset < 0 {
		return true, nil
	}
	queue, err := Ask[remoting.ConsumeQueue](ctx, c, m.holder.Addr,
		Request(remoting.QueryConsumeQueue, "topic", m.Topic, "queueId", m.QueueID, "index", m.Offset, "count", 1))
	if err != nil {
		return false, err
	}
	return len(queue.Entries) == 0 || queue.Entries[0].Position != m.position, nil
}

func isCopy(m *Message) bool { return m.Properties["RETRY_TOPIC"] != "" }

func (m *Message) isLite() bool { return m.Properties[remoting.PropertyLiteTopic] != "" && !isCopy(m) }

func (c *Client) groupsFor(ctx context.Context, m *Message) ([]string, error) {
	if !m.isLite() {
		return c.groupsOf(ctx, m.holder, m.Topic)
	}
	parent, err := Ask[remoting.ParentTopicInfo](ctx, c, m.holder.Addr, Request(remoting.GetParentTopicInfo, "topic", m.Topic))
	return parent.Groups, err
}

func (c *Client) stateByOffset(ctx context.Context, m *Message, group string) (string, error) {
	if m.isLite() {
		return c.stateInLiteTopic(ctx, m, group)
	}
	queues, _, err := c.progress(ctx, m.holder, group, m.Topic, byQueue)
	if i := slices.IndexFunc(queues, func(q Progress) bool { return q.QueueID == m.QueueID }); i >= 0 {
		if q := queues[i]; m.Offset < q.Offset {
			return Consumed, err
		} else if m.Offset < q.Offset+q.InFlight {
			return InFlight, err
		}
	}
	return Waiting, err
}

// stateInLiteTopic compares places in the log, since a message knows only its offset in the parent.
func (c *Client) stateInLiteTopic(ctx context.Context, m *Message, group string) (string, error) {
	name := m.Properties[remoting.PropertyLiteTopic]
	info, err := Ask[remoting.LiteGroupInfo](ctx, c, m.holder.Addr, Request(remoting.GetLiteGroupInfo, "group", group, "liteTopic", name))
	if err != nil || info.Offsets == nil {
		return LiteExpired, err
	}
	for _, mark := range []struct {
		offset int64
		state  string
	}{{info.Offsets.Consumer, Consumed}, {info.Offsets.Pull, InFlight}} {
		if mark.offset >= info.Offsets.Broker {
			return mark.state, nil
		}
		response, err := c.Call(ctx, m.holder.Addr, Request(remoting.PullMessage, "consumerGroup", toolsGroup, "topic", m.Topic, "liteTopic", name,
			"queueId", 0, "queueOffset", mark.offset, "maxMsgNums", 1, "sysFlag", bringsFilter, "commitOffset", 0,
			"suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0, "expressionType", filter.TypeTag))
		if err != nil {
			return "", err
		}
		if next, err := decodeMessages(response.Body, m.holder, 1); err != nil || len(next) > 0 && m.position < next[0].position {
			return mark.state, err
		}
	}
	return Waiting, nil
}

func (c *Client) outcome(ctx context.Context, m *Message, group string) (Outcome, error) {
	o := Outcome{Group: group}
	online, err := c.consumers(ctx, m.holder, group)
	if err != nil {
		return o, err
	}
	if s, subscribed := online.Subscriptions[m.Topic]; subscribed {
		if wants, err := filter.Compile(s.ExpressionType, s.Expression); err == nil && wants != nil && !wants.Matches(m.properties) {
			return Outcome{Group: group, State: Filtered}, nil
		}
	}
	if online.MessageModel == remoting.Broadcasting {
		return Outcome{Group: group, State: Broadcast}, nil
	}
	if o.State, err = c.stateByOffset(ctx, m, group); err != nil || o.State == Waiting {
		return o, err
	}
	// The offset passes a message that failed too. Its copies tell.
	for _, copies := range []struct{ topic, state string }{{remoting.RetryPrefix + group, Retried}, {remoting.DLQPrefix + group, DeadLettered}} {
		found, err := c.query(ctx, m.holder, Search{ID: m.ID, Topic: copies.topic, BodyLimit: 1})
		if err := unless(err, remoting.NoPermission); err != nil {
			return o, err
		}
		for _, again := range found {
			if again.position > m.position { // or else m is a redriven copy of it
				o.State, o.Retries = copies.state, max(o.Retries, again.Retries)
			}
		}
	}
	return o, nil
}
