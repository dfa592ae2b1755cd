package frontend

import (
	"cmp"
	"math"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// Bits of a pull's sysFlag.
const (
	pullCommits      = 1
	pullMayBeHeld    = 2
	pullBringsFilter = 4
)

// usualPull is for Go's pull consumer, which by default asks for 0 messages.
const usualPull = 32

func (f *Frontend) servePulls() {
	f.HandleInline(f.pull, remoting.PullMessage, remoting.LitePullMessage)
}

func (f *Frontend) pull(call netio.Call, request *remoting.Frame) (err error) {
	r := request.Fields.Reader()
	p := &messages.Pull{
		Group: r.String("consumerGroup"), Topic: r.String("topic"), QueueID: r.Int32("queueId"), Offset: r.Int64("queueOffset"),
		MaxMessages: int(min(cmp.Or(r.Int32("maxMsgNums"), usualPull), f.broker.Config().MaxPullMessages)),
		MaxBytes:    int(r.Int32Or("maxMsgBytes", 0)), Commit: -1, Asker: call.Conn().Context(),
	}
	p.Puller = puller{call, f.broker, p.Group}
	if p.MaxBytes <= 0 {
		p.MaxBytes = math.MaxInt32
	}
	flags := r.Int32Or("sysFlag", 0)
	if flags&pullCommits != 0 {
		p.Commit = r.Int64("commitOffset")
	}
	if flags&pullMayBeHeld != 0 {
		p.HoldUntil = time.Now().Add(time.Duration(min(r.Int64Or("suspendTimeoutMillis", 0), broker.MaxHold.Milliseconds())) * time.Millisecond)
	}
	language, version := r.StringOr("expressionType", filter.TypeTag), r.Int64Or("subVersion", 0)
	switch {
	case r.Err() != nil:
		return r.Err()
	case p.QueueID < 0 || p.MaxMessages < 1:
		return remoting.Errorf(remoting.InvalidParameter, "a pull cannot ask queue %d for %d messages", p.QueueID, p.MaxMessages)
	case flags&pullBringsFilter != 0:
		p.Filter, err = filter.Compile(language, r.StringOr("subscription", ""))
	default:
		p.Filter, err = f.subscribedFilter(call.Conn(), p, language, version, request.Language)
	}
	if err != nil {
		return err
	}
	if name := request.Fields.Get("liteTopic"); len(name) > 0 {
		f.broker.PullLite(p, string(name))
	} else {
		f.broker.Pull(p)
	}
	return nil
}

// subscribedFilter is for a pull that leaves its filter to the heartbeat. If that heartbeat has not come yet, a
// refusal would pause the client. It checks tags again itself, so such a pull is served unfiltered instead.
func (f *Frontend) subscribedFilter(peer messages.Peer, p *messages.Pull, language string, version int64, client remoting.Language) (filter.Filter, error) {
	subscription := f.broker.Members.Subscription(peer, p.Group, p.Topic)
	switch {
	case subscription != nil && subscription.Version >= version:
		return subscription.Filter, subscription.Err
	case language == filter.TypeTag && (client != remoting.LanguageGo || version != 0): // Go, with version 0, says TAG even for SQL92
		return nil, nil
	case subscription == nil:
		return nil, remoting.Errorf(remoting.SubscriptionNotExist, "no heartbeat has subscribed group %.200q to topic %.300q", p.Group, p.Topic)
	}
	return nil, remoting.Errorf(remoting.SubscriptionNotLatest, "the last heartbeat of group %s had an older subscription", p.Group)
}

type puller struct {
	netio.Call
	broker *broker.Broker
	group  string
}

func (p puller) Deliver(result messages.PullResult) {
	var header [256]byte
	var e remoting.Encoder
	e.Begin(header[:0], p.Head().Response(result.Status), "")
	e.Int("nextBeginOffset", result.Next)
	e.Int("minOffset", result.Min)
	e.Int("maxOffset", result.Max)
	e.Int("suggestWhichBrokerId", p.broker.NextBroker(p.group, result.Records))
	p.ReplyBulk(e.End(len(result.Records)), result.Records, result.Reserved)
}
