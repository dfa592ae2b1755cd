// Package checkpoint is the actor that writes snapshots and index files, off the path that messages take.
package checkpoint

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
)

const retryAfter = 5 * time.Second

// Actor saves checkpoints, and in between restores missing index files one at a time.
// A checkpoint that fails, or is lost in a restart, only makes the next start replay more.
type Actor struct {
	Self    *supervise.Ref
	Current func() *pipeline.Generation
	Log     zerolog.Logger
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case pipeline.Save:
		if err := m.Generation.Save(m.Checkpoint); err != nil && m.Generation.Err() == nil {
			a.Log.Error().Err(err).Msg("a checkpoint failed")
		}
		a.restoreIndexes()
	case *actor.Started, supervise.Wake:
		a.restoreIndexes()
	}
}

func (a *Actor) restoreIndexes() {
	generation := a.Current()
	more, err := generation.SaveIndexes()
	switch {
	case err != nil:
		if generation.Err() == nil {
			a.Log.Error().Err(err).Msg("an index file could not be written")
		}
		a.Self.WakeBy(time.Now().Add(retryAfter))
	case more:
		a.Self.WakeBy(time.Now())
	}
}
