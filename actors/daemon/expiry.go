package daemon

import (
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
	p.front.Handle(expiry.ServePurge(p.broker), remoting.PurgeTopic)
}
