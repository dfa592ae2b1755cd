package stats

import (
	"time"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

const parkingKinds entry.KindSet = 1<<entry.Timer | 1<<entry.Half | 1<<entry.TimersPassed | 1<<entry.TimerRecalled | 1<<entry.DeleteTopic

// parking counts the messages that wait outside the queues.
type parking struct {
	timersIn, timersOut, halvesIn *counter
	pending                       int64 // timers, after the last batch
}

func newParking(tables *state.State) parking {
	return parking{newCounter(windowCount), newCounter(windowCount), newCounter(windowCount), tables.Timers.View().Pending}
}

func (p *parking) count(uptime time.Duration, tables *state.State) {
	add := func(c *counter, messages int64) {
		if messages > 0 {
			c.add(uptime, Count{Messages: messages, Calls: 1})
		}
	}
	parked, pending := tables.Topics.LastParked(), tables.Timers.View().Pending
	add(p.timersIn, parked.Timers)
	add(p.timersOut, p.pending+parked.Timers-pending)
	add(p.halvesIn, parked.Halves)
	p.pending = pending
}
