package daemon

import "github.com/apogee-mq/apogee/actors/redrive"

func (p *parts) addRedrives() {
	r := redrive.Start(p.broker)
	p.onClose(always(r.Close))
	r.Serve(p.front)
}
