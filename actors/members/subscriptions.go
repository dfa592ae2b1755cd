package members

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Subscription is what a consumer wants of one topic.
type Subscription struct {
	remoting.SubscriptionData
	Filter filter.Filter
	Err    error // why the expression does not compile
}

// meaning is the same for expressions that differ only in the order or spacing of their tags.
func (s *Subscription) meaning() string {
	if s == nil {
		return "no subscription"
	}
	if s.Filter == nil && s.Err == nil {
		return "*"
	}
	if s.ExpressionType != filter.TypeTag {
		return s.Expression
	}
	tags := strings.Split(s.Expression, "||")
	for i, tag := range tags {
		tags[i] = strings.TrimSpace(tag)
	}
	slices.Sort(tags)
	return strings.Join(tags, " || ")
}

// subscribe compiles only what has changed. A heartbeat that was overtaken cannot bring an old version back.
func subscribe(wanted []remoting.SubscriptionData, before *Member) map[string]*Subscription {
	subscriptions := make(map[string]*Subscription, len(wanted))
	for _, data := range wanted {
		data.ExpressionType = cmp.Or(data.ExpressionType, filter.TypeTag)
		var old *Subscription
		if before != nil {
			old = before.Subscriptions[data.Topic]
		}
		if old != nil && (old.SubscriptionData == data || old.Version > data.Version) {
			subscriptions[data.Topic] = old
			continue
		}
		s := &Subscription{SubscriptionData: data}
		s.Filter, s.Err = filter.Compile(data.ExpressionType, data.Expression)
		subscriptions[data.Topic] = s
	}
	return subscriptions
}

// Subscription returns what a connection subscribes to, or else the newest that its group does, or nil.
func (t *Table) Subscription(peer messages.Peer, group, topic string) (newest *Subscription) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := t.groups[groupKey{Consumer, group}]
	if peer != nil {
		if own := all[peer.ID()]; own != nil && own.Subscriptions[topic] != nil {
			return own.Subscriptions[topic]
		}
	}
	for _, member := range all {
		if s := member.Subscriptions[topic]; s != nil && (newest == nil || s.Version > newest.Version) {
			newest = s
		}
	}
	return newest
}

func sameTopics(a, b *Member) bool {
	return maps.EqualFunc(a.Subscriptions, b.Subscriptions, func(_, _ *Subscription) bool { return true })
}

// difference names the first topic that two members want different things of, or is empty.
func difference(a, b *Member) (first string) {
	for _, member := range []*Member{a, b} {
		for topic := range member.Subscriptions {
			if !strings.HasPrefix(topic, remoting.RetryPrefix) && (first == "" || topic < first) &&
				a.Subscriptions[topic].meaning() != b.Subscriptions[topic].meaning() {
				first = topic
			}
		}
	}
	return first
}

// Mismatch is two members of a group that subscribe differently.
type Mismatch = remoting.Mismatch

// Mismatch returns one disagreement within a group, or nil.
func (t *Table) Mismatch(group string) *Mismatch {
	all := t.Of(Consumer, group)
	if len(all) == 0 {
		return nil
	}
	return mismatchWith(all[0], all[1:])
}

// sharesQueuesWith is false of two that broadcast, since each reads every queue.
func (m *Member) sharesQueuesWith(other *Member) bool {
	return m.MessageModel != remoting.Broadcasting || other.MessageModel != remoting.Broadcasting
}

func mismatchWith(member *Member, others []*Member) *Mismatch {
	for _, other := range others {
		if !member.sharesQueuesWith(other) {
			continue
		}
		if topic := difference(member, other); topic != "" {
			return &Mismatch{
				Topic: topic, Clients: [2]string{member.ID, other.ID},
				Expressions: [2]string{member.Subscriptions[topic].meaning(), other.Subscriptions[topic].meaning()},
			}
		}
	}
	return nil
}

func (t *Table) warnOfMismatch(group string, member *Member) {
	if m := mismatchWith(member, t.Consumers(group, member.sharesQueuesWith)); m != nil {
		t.log.Warn().Str("group", group).Str("topic", m.Topic).Strs("clients", m.Clients[:]).Strs("expressions", m.Expressions[:]).
			Msg("members of one group subscribe differently, so each misses messages")
	}
}
