package timer

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// longestSleep bounds how late a timer is after the wall clock has stepped forward.
	longestSleep = time.Second
	retryAfter   = 200 * time.Millisecond
	// What could not be read is tried again at doubling intervals.
	firstRescan, longestRescan = time.Second, time.Hour
)

// core fires, recalls and carries timers. It has one append in flight at a time, so each decision is made on tables
// that hold all earlier ones, and a mark can never pass the timers of an append that failed.
// Admission bounds the recalls that wait. A restart fails them, and loses nothing else.
type core struct {
	ctx   *decider.Context
	log   zerolog.Logger
	mover mover
	due   *storage.TimerScan

	recalls []*recall
	carries []*carry
	busy    bool
	turn    int

	rescanAt    time.Time
	rescanAfter time.Duration
}

func newCore(ctx *decider.Context, log zerolog.Logger) *core {
	return &core{
		ctx: ctx, log: log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second}), mover: mover{store: ctx.Store.Store, log: log},
		due: ctx.Store.ScanTimers(state.WholeLog), rescanAfter: firstRescan,
	}
}

func (c *core) Receive(message any) {
	switch m := message.(type) {
	case *recall:
		c.recalls = append(c.recalls, m)
	case *carry:
		c.carries = append(c.carries, m)
	}
	c.work()
}

func (c *core) Abandon(err error) {
	for _, r := range c.recalls {
		r.Fail(err)
	}
	for _, r := range c.carries {
		r.Fail(err)
	}
	c.recalls, c.carries, c.busy = nil, nil, true
	c.ctx = nil
}

// work gives the jobs turns, so that none starves another.
func (c *core) work() {
	jobs := [...]func(*core){(*core).fire, (*core).recall, (*core).carry}
	for i := 0; i < len(jobs) && !c.busy; i++ {
		c.turn++
		jobs[c.turn%len(jobs)](c)
	}
}

func (c *core) append(entries []byte, done func(error)) {
	c.busy = true
	c.ctx.Append(entries, func(err error) {
		done(err)
		if err == nil && c.ctx != nil {
			c.busy = false
			c.work()
		}
	})
}

func (c *core) fire() {
	now := time.Now()
	if !c.rescanAt.IsZero() && now.After(c.rescanAt) {
		c.due, c.rescanAt = c.ctx.Store.ScanTimers(state.WholeLog), time.Time{}
	}
	entries, err := c.mover.fire(c.due, now.UnixMilli())
	if c.due.Aside() > 0 && c.rescanAt.IsZero() {
		c.rescanAt, c.rescanAfter = now.Add(c.rescanAfter), min(2*c.rescanAfter, longestRescan)
	}
	switch {
	case err != nil:
		c.log.Error().Err(err).Msg("timers that are due have to wait")
		c.ctx.Self.WakeBy(now.Add(retryAfter))
	case entries != nil:
		c.append(entries, func(error) {})
	case c.due.NextDue != never || c.due.Aside() > 0:
		next := time.UnixMilli(min(c.due.NextDue, now.Add(longestSleep).UnixMilli()))
		c.ctx.Self.WakeBy(now.Add(next.Sub(now))) // by the monotonic clock
	}
}
