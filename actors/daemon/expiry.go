package daemon

import (
	"strconv"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/expiry"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func (p *parts) startExpiry() {
	timed := &expiry.TimedTopics{}
	p.broker.Journal.Observe(timed)
	p.expiry = p.tree.Spawn("expiry", func(self *supervise.Ref) actor.Actor {
		return &expiry.Actor{Self: self, Journal: p.broker.Journal, Config: p.broker.Config, Timed: timed, Carriers: p.carriers, Log: p.log}
	})
	p.onClose(always(p.expiry.Stop))
	p.front.Handle(func(*frontend.Request) (remoting.Command, error) {
		return frontend.Done(supervise.Do(p.expiry, (*expiry.Actor).ExpireNow))
	}, remoting.DeleteExpiredCommitLog)
	p.front.Handle(p.servePurge, remoting.PurgeTopic)
}

func (p *parts) servePurge(r *frontend.Request) (remoting.Command, error) {
	name, before := r.String("topic"), r.Int64Or("before", remoting.PurgeEverything)
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	topic, err := p.broker.Topic(name)
	if err != nil {
		return frontend.Done(err)
	}
	purged, err := expiry.Purge(p.broker.Journal, topic, before)
	return remoting.Command{Fields: map[string]string{"purged": strconv.FormatInt(purged, 10)}}, p.broker.ReadFailed(err)
}
