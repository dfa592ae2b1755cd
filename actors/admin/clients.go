package admin

import "github.com/apogee-mq/apogee/actors/members"

// Consumers is who is online in a group.
type Consumers struct {
	Members       []*members.Member                // by client id, each with its own subscriptions
	Subscriptions map[string]*members.Subscription // the newest for each topic
	Mismatch      *members.Mismatch                // nil while the members agree
}

// Consumers is empty for a group that is offline.
func (a *Admin) Consumers(group string) Consumers {
	c := Consumers{
		Members: a.broker.Members.Of(members.Consumer, group), Mismatch: a.broker.Members.Mismatch(group),
		Subscriptions: map[string]*members.Subscription{},
	}
	for _, member := range c.Members {
		for topic, s := range member.Subscriptions {
			if newest := c.Subscriptions[topic]; newest == nil || s.Version > newest.Version {
				c.Subscriptions[topic] = s
			}
		}
	}
	return c
}

// Producers lists the members of every producer group.
func (a *Admin) Producers() map[string][]*members.Member {
	groups := map[string][]*members.Member{}
	for _, group := range a.broker.Members.Groups(members.Producer) {
		groups[group] = a.broker.Members.Of(members.Producer, group)
	}
	return groups
}
