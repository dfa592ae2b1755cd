// Package expiry is the actor that deletes old segments of the log.
package expiry

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/disk"
)

const interval = time.Second

// Carrier appends again whatever must outlive the log below a position, and returns once that is applied.
type Carrier func(below int64) error

// Actor looks at the log once a second, when its alarm tells it to. A restart loses nothing.
type Actor struct {
	Self     *supervise.Ref
	Journal  *journal.Journal
	Config   func() *settings.Config
	Carriers []Carrier
	Log      zerolog.Logger

	diskFull bool
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		a.Self.WakeBy(time.Now().Add(interval))
	case supervise.Wake:
		if err := a.run(false); err != nil && a.Journal.Store().Err() == nil {
			a.Log.Error().Err(err).Msg("expiry failed")
		}
		a.Self.WakeBy(time.Now().Add(interval))
	}
}

// ExpireNow deletes what has expired, whatever the hour. Call it through [supervise.Do].
func (a *Actor) ExpireNow() error { return a.run(true) }

func (a *Actor) run(requested bool) error {
	a.watchDisk()
	segments, err := a.Journal.Store().Segments()
	if err != nil {
		return err
	}
	p := decide(segments, a.Config(), time.Now(), occasion{diskFull: a.diskFull, requested: requested})
	if p.roll {
		// The barrier dates the new segment, and so the end of the old one.
		err = errors.Join(a.Journal.Roll(), a.Journal.Barrier())
	}
	if p.below > 0 {
		err = errors.Join(err, a.expire(p.below))
	}
	return err
}

func (a *Actor) watchDisk() {
	err := a.Journal.Store().CheckRoom()
	if full := disk.IsFull(err); full && !a.diskFull {
		a.Log.Error().Err(err).Msg("refusing sends until there is space")
	} else if !full && a.diskFull {
		a.Log.Info().Msg("there is space for sends again")
	}
	a.diskFull = disk.IsFull(err)
}

func (a *Actor) expire(below int64) error {
	store := a.Journal.Store() // if it fails meanwhile, what was carried is in doubt, and it can delete nothing
	for _, carry := range a.Carriers {
		if err := carry(below); err != nil {
			return err
		}
	}
	// Both snapshots must lie beyond what goes.
	for range 2 {
		if store.Expirable() < below {
			if err := a.Journal.Checkpoint(); err != nil {
				return err
			}
		}
	}
	before, _ := store.Extent()
	err := store.Expire(below)
	if start, _ := store.Extent(); start > before {
		a.Log.Info().Int64("bytes", start-before).Int64("logStart", start).Msg("deleted old segments")
	}
	return err
}
