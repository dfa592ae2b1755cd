package daemon

import (
	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/actors/timer"
)

func (p *parts) addTimers() {
	p.retries = retry.New(p.broker)
	p.retries.Serve(p.front)
	timers := timer.Start(p.broker)
	p.onClose(always(timers.Stop))
	timers.Serve(p.front)
	p.timers = timers
	p.carriers = append(p.carriers, timers.Carry)
}
