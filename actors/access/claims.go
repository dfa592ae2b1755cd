package access

import (
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"unsafe"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// claim finds what a request acts on, in the way that its handler does, and has each part checked.
type claim func(*check)

// check is one request's way through its claims. It remembers the first refusal.
type check struct {
	guard   *Guard
	user    *auth.Account
	from    netip.Addr
	request *remoting.Frame
	onLoop  bool
	sendsTo *[]byte // the last topic that the user was allowed to send to, if that is kept
	err     error
}

// errWouldBlock asks for the check to be repeated off the event loop.
var errWouldBlock = errors.New("the check would block")

func (c *check) run(n need) error {
	for _, claim := range n.claims {
		if claim(c); c.err != nil {
			break
		}
	}
	return c.err
}

func (c *check) mayBlock() bool {
	if c.onLoop {
		c.err = errWouldBlock
	}
	return !c.onLoop
}

func (c *check) allow(actions auth.Actions, on auth.Resource) {
	if c.err == nil {
		c.err = c.guard.Authorize(c.user, actions, on, c.from)
	}
}

func (c *check) allowGroup(actions auth.Actions, name string) {
	c.allow(actions, auth.Resource{Kind: auth.Group, Name: name})
}

// allowConsumed is for a request that reads no message, and touches only the state of a group that is checked too.
// It passes over retry topics, since clients make up names such as %RETRY%group_topic.
func (c *check) allowConsumed(actions auth.Actions, topic string) {
	if !strings.HasPrefix(topic, remoting.RetryPrefix) {
		c.allow(actions, auth.OfTopic(topic))
	}
}

// field is empty if it is missing, which as a name only a rule for all names allows.
func (c *check) field(key string) string { return view(c.request.Fields.Get(key)) }

// view spares every request a copy. No check keeps a name: a refusal formats it at once.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func cluster(actions auth.Actions) claim {
	return func(c *check) { c.allow(actions, c.guard.cluster) }
}

func every(actions auth.Actions, kind auth.Kind) claim {
	return func(c *check) { c.allow(actions, auth.Resource{Kind: kind}) }
}

func topic(actions auth.Actions) claim {
	return func(c *check) { c.allow(actions, auth.OfTopic(c.field("topic"))) }
}

func parentTopic(actions auth.Actions) claim {
	return func(c *check) { c.allow(actions, auth.OfTopic(c.field("parentTopic"))) }
}

func consumedTopic(actions auth.Actions) claim {
	return func(c *check) { c.allowConsumed(actions, c.field("topic")) }
}

func group(actions auth.Actions, key string) claim {
	return func(c *check) { c.allowGroup(actions, c.field(key)) }
}

func ifGiven(key string, then claim) claim {
	return func(c *check) {
		if c.field(key) != "" {
			then(c)
		}
	}
}

func listedTopics(c *check) {
	for name := range strings.SplitSeq(c.field("topicList"), ";") {
		if name != "" {
			c.allow(auth.Get, auth.OfTopic(name))
		}
	}
}

func listedDeadLetters(c *check) {
	if name := c.field("group"); name != "" {
		c.allowGroup(auth.Get, name)
	} else {
		c.allow(auth.List, auth.Resource{Kind: auth.Group})
	}
}

// isSendTopic knows both names of the field. A send may have both, and then both are checked.
func isSendTopic(field *remoting.Field) bool {
	return string(field.Key) == "b" || string(field.Key) == "topic"
}

// sendTopic takes a retry topic's group from its name, not from the header. So does the rule that diverts a send to dead letters.
func sendTopic(c *check) {
	for i := range c.request.Fields {
		field := &c.request.Fields[i]
		if !isSendTopic(field) || c.sendsTo != nil && len(field.Value) > 0 && bytes.Equal(*c.sendsTo, field.Value) {
			continue
		}
		if on := auth.OfTopic(view(field.Value)); on.Kind == auth.Group {
			c.allow(auth.Sub, on)
		} else {
			c.allow(auth.Pub, on)
		}
		if c.err == nil && c.sendsTo != nil && len(field.Value) <= remoting.MaxRetryTopicName {
			*c.sendsTo = append((*c.sendsTo)[:0], field.Value...)
		}
	}
}

func replyTopic(c *check) {
	for i := range c.request.Fields {
		if field := &c.request.Fields[i]; isSendTopic(field) {
			c.allow(auth.Pub, auth.OfTopic(view(field.Value)))
		}
	}
}
