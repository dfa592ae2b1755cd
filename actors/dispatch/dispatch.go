// Package dispatch is the actor that makes the log's batches visible. RocketMQ calls this step "reput".
package dispatch

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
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
	flight, ok := ctx.Message().(*pipeline.Flight)
	if !ok {
		return
	}
	if err := flight.Generation.Err(); err != nil {
		flight.Fail(err)
		return
	}
	changes, err := flight.Generation.Apply(flight.Batch)
	if err != nil {
		panic(err)
	}
	a.Announce(changes)
	flight.Finish(nil)
	if flight.Generation.CheckpointDue() {
		a.Stages.Checkpoint.Send(pipeline.Save{Generation: flight.Generation, Checkpoint: flight.Generation.Checkpoint()})
	}
}

// Checkpoint captures the tables between two batches. Call it through supervise.Do.
func (a *Actor) Checkpoint() (pipeline.Save, error) {
	if err := a.Generation.Err(); err != nil {
		return pipeline.Save{}, err
	}
	return pipeline.Save{Generation: a.Generation, Checkpoint: a.Generation.Checkpoint()}, nil
}
