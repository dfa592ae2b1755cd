package journal

import (
	"errors"
	"sync"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// maxStrikes is how often recovery may fail at one place in the log before the broker gives up.
const maxStrikes = 3

type recovery struct {
	mu      sync.Mutex
	closed  bool
	stuckAt int64
	strikes int
	fatal   chan error
}

// Failed yields an error once the store cannot recover without help.
func (j *Journal) Failed() <-chan error { return j.recovery.fatal }

// recover opens the store again. Readers keep the old one until the new one is ready.
func (j *Journal) recover() error {
	j.recovery.mu.Lock()
	defer j.recovery.mu.Unlock()
	if j.recovery.closed {
		return nil
	}
	old := j.Store()
	if old.Err() == nil {
		old.End(errors.New("one of its actors failed"))
	}
	old.Fence()
	next, err := j.open(j.o.Following, old)
	if err != nil {
		old.End(err)
		old.Settle(0)
		j.recovery.strike(err)
		return err
	}
	j.recovery.strikes = 0
	j.generation.Store(next)
	j.succeed(old)
	return nil
}

// succeed winds up a generation once the next is current.
func (j *Journal) succeed(old *pipeline.Generation) {
	_, recovered := j.Store().Extent()
	j.WakeObservers()
	old.Settle(recovered)
	if err := old.Close(); err != nil {
		j.o.Logger.Warn().Err(err).Msg("closing the store that was replaced")
	}
}

// strike counts failures that waiting cannot cure. A failing or full disk may come back, so it is retried for ever.
func (r *recovery) strike(err error) {
	var at int64
	if damage, ok := errors.AsType[*commitlog.DamageError](err); ok {
		at = damage.Position
	} else if bug, ok := errors.AsType[*storage.ApplyError](err); ok {
		at = bug.Position
	} else {
		return
	}
	if at != r.stuckAt {
		r.stuckAt, r.strikes = at, 0
	}
	if r.strikes++; r.strikes == maxStrikes {
		select {
		case r.fatal <- err:
		default:
		}
	}
}

func (j *Journal) closeStore() error {
	j.recovery.mu.Lock()
	defer j.recovery.mu.Unlock()
	j.recovery.closed = true
	last := j.Store()
	last.End(supervise.ErrStopped)
	last.Settle(0)
	return last.Close()
}
