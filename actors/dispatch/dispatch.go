// Package dispatch is the actor that makes the log's batches visible. RocketMQ calls this step "reput".
package dispatch

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// Actor applies each flight to the indexes and tables, says what changed, and only then acknowledges it,
// so a producer can read what it was just told is stored. It holds nothing that a restart could lose.
type Actor struct {
	Stages     *pipeline.Stages
	Generation *pipeline.Generation
	Announce   func(state.Changes)
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *pipeline.Flight:
		if m.Generation.Replicated {
			a.reveal(m.Generation, m.Batch.Position) // a new master's first batch commits the tail before it
		}
		if err := m.Generation.Err(); err != nil || !a.apply(m.Generation, m.Batch) {
			m.Fail(err)
			return
		}
		m.Finish(nil)
		a.checkpointIfDue(m.Generation)
	case pipeline.Reveal:
		a.reveal(m.Generation, m.Position)
	case pipeline.Begin:
		if m.Generation.Number > a.Generation.Number {
			a.Generation = m.Generation
		}
	}
}

// apply fails only for a generation that has ended meanwhile.
func (a *Actor) apply(g *pipeline.Generation, batch *commitlog.Batch) bool {
	changes, err := g.Apply(batch)
	if err != nil {
		g.Abort(err)
		return false
	}
	a.Announce(changes)
	return true
}

func (a *Actor) reveal(g *pipeline.Generation, position int64) {
	for g.Err() == nil {
		batch, err := g.NextBatch(position)
		if err != nil {
			g.Abort(err)
		}
		if err != nil || batch == nil || !a.apply(g, batch) {
			return
		}
		a.checkpointIfDue(g)
	}
}

func (a *Actor) checkpointIfDue(g *pipeline.Generation) {
	if g.CheckpointDue() && !g.Provisional() {
		a.Stages.Checkpoint.Send(pipeline.Save{Generation: g, Checkpoint: g.Checkpoint()})
	}
}

// Checkpoint captures the tables between two batches, unless they are provisional. Call it through supervise.Do.
func (a *Actor) Checkpoint() (pipeline.Save, error) {
	if err := a.Generation.Err(); err != nil || a.Generation.Provisional() {
		return pipeline.Save{}, err
	}
	return pipeline.Save{Generation: a.Generation, Checkpoint: a.Generation.Checkpoint()}, nil
}
