package admin

import (
	"cmp"
	"strings"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func (a *Admin) serveConsumers(r *frontend.Request) (remoting.Command, error) {
	group := r.String("consumerGroup")
	c := a.Consumers(group)
	if len(c.Members) == 0 {
		return frontend.Done(cmp.Or(r.Err(), errOffline(group)))
	}
	first := c.Members[0]
	body := remoting.ConsumerConnections{
		Connections: connections(c.Members), Subscriptions: map[string]remoting.SubscriptionView{},
		ConsumeType: first.ConsumeType, MessageModel: first.MessageModel, ConsumeFromWhere: first.ConsumeFromWhere, Mismatch: c.Mismatch,
	}
	for topic, s := range c.Subscriptions {
		body.Subscriptions[topic] = *view(s)
	}
	return remoting.JSONBody(body)
}

func errOffline(group string) error {
	return remoting.Errorf(remoting.ConsumerNotOnline, "group %.200q is not online: it has no consumer on this broker", group)
}

func connections(all []*members.Member) []remoting.Connection {
	list := make([]remoting.Connection, len(all))
	for i, m := range all {
		list[i] = remoting.Connection{ClientID: m.ID, Addr: m.Peer.RemoteAddr().String(), Language: m.Language.String(), Version: m.Version}
	}
	return list
}

func view(s *members.Subscription) *remoting.SubscriptionView {
	if s == nil {
		return nil
	}
	v := &remoting.SubscriptionView{SubscriptionData: s.SubscriptionData, Tags: []string{}}
	if s.ExpressionType == filter.TypeTag && s.Filter != nil {
		for tag := range strings.SplitSeq(s.Expression, "||") {
			if tag = strings.TrimSpace(tag); tag != "" {
				v.Tags = append(v.Tags, tag)
			}
		}
	}
	return v
}

func (a *Admin) serveSubscription(r *frontend.Request) (remoting.Command, error) {
	group, topic := r.String("group"), r.String("topic")
	response, err := remoting.JSONBody(remoting.GroupSubscription{Group: group, Topic: topic, Subscription: view(a.broker.Members.Subscription(nil, group, topic))})
	return response, cmp.Or(r.Err(), err)
}

func (a *Admin) serveProducers(r *frontend.Request) (remoting.Command, error) {
	group := r.String("producerGroup")
	all := a.broker.Members.Of(members.Producer, group)
	if len(all) == 0 {
		return frontend.Done(cmp.Or(r.Err(), remoting.Errorf(remoting.SystemError, "producer group %.200q has no member on this broker", group)))
	}
	return remoting.JSONBody(remoting.ProducerConnections{Connections: connections(all)})
}

func (a *Admin) serveAllProducers(*frontend.Request) (remoting.Command, error) {
	body := remoting.ProducerTable{Groups: map[string][]remoting.ProducerInfo{}}
	for group, all := range a.Producers() {
		for i, c := range connections(all) {
			body.Groups[group] = append(body.Groups[group], remoting.ProducerInfo{
				ClientID: c.ClientID, Addr: "/" + c.Addr, Language: c.Language, Version: c.Version, SeenAt: all[i].SeenAt.UnixMilli(), // as Java prints an address
			})
		}
	}
	return remoting.JSONBody(body)
}

func (a *Admin) serveRunningInfo(r *frontend.Request) (remoting.Command, error) {
	body, err := a.RunningInfo(r.String("consumerGroup"), r.String("clientId"), r.BoolOr("jstackEnable", false))
	return remoting.Command{Body: body}, cmp.Or(r.Err(), err)
}

func (a *Admin) serveConsumeDirectly(r *frontend.Request) (remoting.Command, error) {
	body, err := a.ConsumeDirectly(r.String("consumerGroup"), r.String("clientId"), r.StringOr("topic", ""), r.String("msgId"))
	return remoting.Command{Body: body}, cmp.Or(r.Err(), err)
}

func (a *Admin) serveClientOffsets(r *frontend.Request) (remoting.Command, error) {
	group, topic := r.String("group"), r.String("topic")
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	offsets, err := a.ClientOffsets(group, r.StringOr("clientAddr", ""), topic)
	if err != nil {
		return frontend.Done(err)
	}
	return reply(remoting.ConsumerStatus{Clients: offsets})
}
