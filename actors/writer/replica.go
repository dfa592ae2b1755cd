package writer

import (
	"errors"
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// BeginEpoch writes a new master's first batch, and syncs it so that no crash can make the master use the number again.
// Call it through [supervise.Do].
func (a *Actor) BeginEpoch(g *pipeline.Generation, epoch uint32, done func(error)) error {
	m := &messages.Append{Entries: state.AppendEpoch(nil, epoch), Essential: true, Done: done}
	if g != a.generation {
		return supervise.ErrRestarting
	}
	if err := a.betweenBatches(func() error { return a.appender.MakeRoom(len(m.Entries), true) }); err != nil {
		return err
	}
	a.appender.BeginEpoch(epoch)
	a.appender.Add(m.Entries, time.Now().UnixMilli())
	a.open = append(a.open, m)
	return a.betweenBatches(g.Sync)
}

// Drain writes the open batch. Call it through [supervise.Do].
func (a *Actor) Drain() error {
	a.write()
	return a.generation.Err()
}

// Copy appends the master's whole batches with which data starts, and returns their size. Call it through [supervise.Do].
func (a *Actor) Copy(g *pipeline.Generation, data []byte) (int, error) {
	if g != a.generation || g.Err() != nil {
		return 0, supervise.ErrRestarting
	}
	n, err := a.appender.Copy(data, g.Wrote)
	if n > 0 {
		a.askForSync()
		if !a.syncFlush {
			a.stages.HASync.Send(pipeline.Synced{})
		}
	}
	if _, bad := errors.AsType[*commitlog.CopyError](err); bad {
		return n, err
	}
	return n, a.check(err)
}

// replicate sends a flight to wait for the followers, while the flush actor syncs it here.
func (a *Actor) replicate(flight *pipeline.Flight) {
	a.generation.Wrote(flight.Batch)
	a.stages.HASync.Send(flight)
	a.askForSync()
}

func (a *Actor) askForSync() {
	if a.syncFlush {
		a.stages.Flush.Send(pipeline.SyncNow{})
	} else {
		a.stages.Flush.Send(pipeline.Unsynced{})
	}
}
