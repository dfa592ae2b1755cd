package daemon

import (
	"github.com/apogee-mq/apogee/actors/lite"
	"github.com/apogee-mq/apogee/actors/pop"
)

func (p *parts) addLiteTopics(pops *pop.Service) {
	p.lites = lite.Start(p.broker, pops)
	p.onClose(always(p.lites.Stop))
	p.lites.Serve(p.front)
}
