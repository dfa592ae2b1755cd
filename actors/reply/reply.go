// Package reply passes a consumer's reply on to the producer that waits for it.
package reply

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// PushTimeout is how long a requester has to confirm a reply.
const PushTimeout = 10 * time.Second

const (
	propertyRequester = "REPLY_TO_CLIENT"
	propertyPushTime  = "PUSH_REPLY_TIME"
)

// Replies is safe for concurrent use.
type Replies struct{ broker *broker.Broker }

// Start has the broker note where requests come from.
func Start(b *broker.Broker) *Replies {
	r := &Replies{b}
	b.AddRule(r.learn, propertyRequester)
	return r
}

// learn passes over replies and retries, which name the requester too but come from a consumer.
func (r *Replies) learn(d *messages.Draft) error {
	requester := d.Properties.Get(propertyRequester)
	if requester != nil && !d.Properties.IsReply() && !bytes.HasPrefix(d.Topic, []byte(remoting.RetryPrefix)) {
		r.broker.Members.Learn(d.Sender, members.Requester, requester, time.Now())
	}
	return nil
}

// Push hands a reply to the client that it names, and waits until that confirms it.
func (r *Replies) Push(ctx context.Context, producerGroup string, m *record.Message) error {
	requester := string(m.Properties.Get(propertyRequester))
	if requester == "" {
		return remoting.Errorf(remoting.MessageIllegal, "a reply needs the property %s", propertyRequester)
	}
	ctx, cancel := context.WithTimeout(ctx, PushTimeout)
	defer cancel()
	push, delivered := r.pushRequest(producerGroup, m), false
	failure := remoting.Errorf(remoting.SystemError, "requester %.200q is not connected to this broker", requester)
	for _, member := range r.connectionsOf(requester) {
		response, err := member.Peer.Request(ctx, push)
		if err == nil {
			err = response.Err()
		}
		if delivered = delivered || err == nil; err != nil {
			failure = remoting.Errorf(remoting.SystemError, "requester %.200q did not take the reply: %.300q", requester, err.Error())
		}
	}
	if delivered {
		return nil
	}
	return failure
}

// connectionsOf is the client's newest connection with a heartbeat. Failing that it is all that have sent
// a request in its name, since one that merely forwarded the request looks no different.
func (r *Replies) connectionsOf(requester string) []*members.Member {
	if known := r.broker.Members.Of(members.ProducerClient, requester); len(known) > 0 {
		return known[len(known)-1:]
	}
	return r.broker.Members.Of(members.Requester, requester)
}

func (r *Replies) pushRequest(producerGroup string, m *record.Message) remoting.Command {
	number := func(n int32) string { return strconv.Itoa(int(n)) }
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	return remoting.Command{Code: remoting.PushReplyMessage, Body: m.Body, Fields: map[string]string{
		"producerGroup": producerGroup, "topic": string(m.Topic), "queueId": number(m.QueueID),
		"defaultTopic": remoting.TemplateTopic, "defaultTopicQueueNums": "4", "unitMode": "false",
		"sysFlag": number(m.SysFlag), "flag": number(m.Flag), "reconsumeTimes": number(m.ReconsumeTimes),
		"properties": string(m.Properties.With(propertyPushTime, now)),
		"bornHost":   m.BornHost.String(), "bornTimestamp": strconv.FormatInt(m.BornTime, 10),
		"storeHost": r.broker.Addr.String(), "storeTimestamp": now,
	}}
}
