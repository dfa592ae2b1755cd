package frontend

import (
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxClientID bounds the id that every member of a group is sent.
const MaxClientID = 1024

func (f *Frontend) serveClients() {
	f.Handle(f.heartbeat, remoting.Heartbeat)
	f.Handle(f.unregister, remoting.UnregisterClient)
	f.Handle(f.consumerList, remoting.GetConsumerList)
	f.Handle(checkClientConfig, remoting.CheckClientConfig)
}

// heartbeat never offers the short form, so clients always send their subscriptions.
func (f *Frontend) heartbeat(r *Request) (remoting.Command, error) {
	var data remoting.HeartbeatData
	if err := remoting.DecodeBody(r.Body, &data); err != nil {
		return Done(err)
	}
	if data.ClientID == "" || len(data.ClientID) > MaxClientID {
		return Done(remoting.Errorf(remoting.InvalidParameter, "a clientID has 1 to %d bytes, not %d", MaxClientID, len(data.ClientID)))
	}
	return Done(f.broker.Heartbeat(members.Client{Peer: r.Conn, ID: data.ClientID, Language: r.Language, Version: r.Version}, data))
}

func (f *Frontend) unregister(r *Request) (remoting.Command, error) {
	f.broker.Members.Leave(r.Conn, members.Producer, r.StringOr("producerGroup", ""))
	f.broker.Members.Leave(r.Conn, members.Consumer, r.StringOr("consumerGroup", ""))
	return Done(nil)
}

func (f *Frontend) consumerList(r *Request) (remoting.Command, error) {
	group := r.String("consumerGroup")
	if r.Err() != nil {
		return Done(r.Err())
	}
	ids := f.broker.Members.ConsumerIDs(group)
	if len(ids) == 0 {
		return Done(remoting.Errorf(remoting.SystemError, "group %.200q has no consumer online", group))
	}
	return remoting.JSONBody(map[string][]string{"consumerIdList": ids})
}

func checkClientConfig(r *Request) (remoting.Command, error) {
	var body struct {
		Subscription remoting.SubscriptionData `json:"subscriptionData"`
	}
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return Done(err)
	}
	_, err := filter.Compile(body.Subscription.ExpressionType, body.Subscription.Expression)
	return Done(err)
}
