package daemon

import "github.com/apogee-mq/apogee/actors/admin"

func (p *parts) addAdmin() { admin.New(p.broker).Serve(p.front) }
