package daemon

import "github.com/apogee-mq/apogee/actors/locks"

func (p *parts) addOrdering() {
	l := locks.Start(p.broker)
	p.onClose(always(l.Stop))
	l.Serve(p.front)
}
