// Package expiry is the actor that deletes old segments of the log, and holds topics to their own retention.
package expiry

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

const (
	interval = time.Second
	// restFactor keeps the weighing of a log that cannot go to a small share of the time.
	restFactor = 100
)

// Carrier appends again whatever must outlive the log below a position, and returns once that is applied.
type Carrier func(below int64) error

// Actor looks at the log once a second, when its alarm tells it to. A restart loses nothing.
type Actor struct {
	Self     *supervise.Ref
	Journal  *journal.Journal
	Config   func() *settings.Config
	Timed    *TimedTopics
	Carriers []Carrier
	Log      zerolog.Logger

	diskFull  bool
	trimmed   map[uint32]time.Time // when each topic last was
	held      int64                // bytes that were due at the last look, and could not go
	heldUntil time.Time
	failure   string // the last that was logged
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		a.Self.WakeBy(time.Now().Add(interval))
	case supervise.Wake:
		store, next := a.Journal.Store(), time.Now().Add(interval)
		if err := a.run(store, false); err == nil || store.Err() != nil || !store.Follower && store.Refusal() != nil {
			a.failure = "" // whatever keeps the store from writing is logged there
		} else if store.NoteDamage(err); err.Error() != a.failure {
			a.failure = err.Error()
			a.Log.Error().Err(err).Msg("expiry failed, and is tried again each second")
		}
		a.Self.WakeBy(next)
	}
}

// ExpireNow deletes what has expired, whatever the hour. Call it through [supervise.Do].
func (a *Actor) ExpireNow() error { return a.run(a.Journal.Store(), true) }

// run keeps to one generation. If that fails meanwhile, what was carried is in doubt, and it can delete nothing.
func (a *Actor) run(store *pipeline.Generation, requested bool) error {
	a.watchDisk()
	trimErr := a.trimTopics(store, requested)
	segments, err := store.Segments()
	if err != nil {
		return err
	}
	p := decide(segments, a.Config(), time.Now(), occasion{diskFull: a.diskFull, requested: requested})
	// Behind a log that is held, tiny segments would only pile up.
	if last := segments[len(segments)-1]; p.roll && (last.End-last.Start >= a.held/64 || a.diskFull) {
		// The barrier dates the new segment, and so the end of the old one.
		err = errors.Join(a.Journal.Roll(), a.Journal.Barrier())
	}
	if p.below > 0 {
		err = errors.Join(err, a.expire(store, segments, p, requested))
	}
	return errors.Join(trimErr, err)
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

// expire goes segment by segment, so that the disk never holds the copies of more than one beside it.
// Unless requested, it leaves for the next turn what it cannot do in about an interval.
func (a *Actor) expire(store *pipeline.Generation, segments []storage.Segment, p plan, requested bool) error {
	going, err := a.choose(store, segments, p, requested)
	if err != nil {
		return err
	}
	if a.held = 0; len(going) == 0 {
		a.held = p.below - segments[0].Start
	}
	began := time.Now()
	for _, segment := range going {
		if err = a.expireSegment(store, segment); err != nil || !requested && time.Since(began) > interval {
			break
		}
	}
	if start, _ := store.Extent(); start > segments[0].Start {
		a.Log.Info().Int64("bytes", start-segments[0].Start).Int64("logStart", start).Msg("deleted old segments")
	}
	return err
}

func (a *Actor) choose(store *pipeline.Generation, segments []storage.Segment, p plan, requested bool) ([]weighed, error) {
	began := time.Now()
	switch {
	case store.Follower: // its master has carried all that is needed out of what it allows
		return weigh(segments, store.ExpiryLimit(p.below)), nil
	case began.Before(a.heldUntil) && p.forced == 0 && !requested:
		return nil, nil
	}
	all, err := a.weighKept(store, segments, p)
	if err != nil {
		return nil, err
	}
	going := affordable(all, p, a.Config(), a.diskFull)
	if len(going) == 0 {
		a.heldUntil = time.Now().Add(restFactor * time.Since(began))
	}
	return going, nil
}

func (a *Actor) expireSegment(store *pipeline.Generation, segment weighed) error {
	if !store.Follower {
		if err := a.carry(store, segment); err != nil {
			return err
		}
	}
	// Both snapshots must lie beyond what goes.
	for range 2 {
		if store.Expirable() < segment.End {
			if err := a.Journal.Checkpoint(); err != nil {
				return err
			}
		}
	}
	err := store.Expire(segment.End)
	if err == nil && segment.sacrificed {
		a.Log.Warn().Int64("bytes", segment.kept).
			Msg("deleted messages before their topics' reserve.time, as maxStoreSize or cleanFileForciblyEnable demands")
	}
	return err
}

func (a *Actor) carry(store *pipeline.Generation, segment weighed) error {
	for _, carry := range a.Carriers {
		if err := carry(segment.End); err != nil {
			return err
		}
	}
	if segment.sacrificed {
		return nil
	}
	return a.carryKept(store, segment)
}

// commit stores entries that were decided on one generation, and waits until they are applied.
func commit(j *journal.Journal, store *pipeline.Generation, entries []byte, essential bool) error {
	if len(entries) == 0 {
		return nil
	}
	return j.Await(&messages.Append{Entries: entries, Essential: essential, Generation: store.Number})
}
