package daemon

import (
	"github.com/apogee-mq/apogee/actors/assignment"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/priority"
	"github.com/apogee-mq/apogee/netio/client"
)

func (p *parts) addPop() {
	p.broker.AddRule(priority.Rule, priority.Property)

	pops := pop.Start(p.broker)
	p.onClose(always(pops.Stop))
	pops.Serve(p.front)
	p.pops, p.broker.Popped = pops, pops

	nameServers := client.NewCluster(p.nameServers())
	p.onClose(always(nameServers.Close))
	(&assignment.Service{Broker: p.broker, Route: nameServers.Route}).Serve(p.front)
	p.addLiteTopics(pops)
}
