package daemon

import (
	"github.com/apogee-mq/apogee/actors/admin"
	"github.com/apogee-mq/apogee/actors/expiry"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func (p *parts) addAdmin() {
	admin.New(p.broker).Serve(p.front)
	p.front.Handle(p.cleanIndexes, remoting.CleanExpiredQueues, remoting.CleanUnusedTopics)
}

// cleanIndexes deletes the index files that the log has left behind. Nothing else can be left: a queue goes with its topic.
func (p *parts) cleanIndexes(*frontend.Request) (remoting.Command, error) {
	return frontend.Done(supervise.Do(p.expiry, func(a *expiry.Actor) error { return a.Journal.Store().Expire(0) }))
}
