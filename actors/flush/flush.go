// Package flush is the actor that syncs the commit log.
package flush

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
)

// Actor passes each flight to dispatch once it is on disk. One sync covers all that was written before it,
// so the flights that queue up meanwhile share the next. Under asynchronous flush no flight comes this way,
// and it syncs an interval after the first write. On a replica the flights wait in HA-sync.
// It holds nothing that a restart could lose.
type Actor struct {
	Stages     *pipeline.Stages
	Generation *pipeline.Generation
	Interval   time.Duration
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *pipeline.Flight:
		if m.Generation.Err() == nil && m.Batch.End().Position > m.Generation.Synced() {
			sync(m.Generation)
		}
		if err := m.Generation.Err(); err != nil {
			m.Fail(err)
			return
		}
		a.Stages.Writer.Send(pipeline.Synced{})
		a.Stages.Dispatch.Send(m)
	case pipeline.SyncNow:
		if a.Generation.Err() == nil && a.Generation.Unsynced() {
			sync(a.Generation)
		}
		a.Stages.Writer.Send(pipeline.Synced{})
		a.Stages.HASync.Send(pipeline.Synced{})
	case pipeline.Begin:
		if m.Generation.Number > a.Generation.Number {
			a.Generation = m.Generation
		}
	case pipeline.Unsynced:
		a.Stages.Flush.WakeBy(time.Now().Add(a.Interval))
	case supervise.Wake:
		sync(a.Generation)
		if a.Generation.Err() == nil && a.Generation.Unsynced() {
			a.Stages.Flush.WakeBy(time.Now().Add(a.Interval))
		}
	}
}

func sync(g *pipeline.Generation) {
	if err := g.Sync(); err != nil {
		g.Abort(err)
	}
}
