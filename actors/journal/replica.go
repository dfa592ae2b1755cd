package journal

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/writer"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
)

// What a replica's generation answers until it is told otherwise.
var (
	ErrFollower = remoting.Errorf(remoting.ServiceNotAvailable, "this broker is a slave; ask the master")
	errStarting = remoting.Errorf(remoting.ServiceNotAvailable, "this broker is becoming master; try again")
)

// Stages are the addresses of the log's actors.
func (j *Journal) Stages() *pipeline.Stages { return &j.stages }

// HASync makes an incarnation of the actor that stands between the writer and dispatch on a replica.
type HASync func(self *supervise.Ref, stages *pipeline.Stages, generation *pipeline.Generation) actor.Actor

// open starts a generation. A replica's takes no appends until HA-sync allows them.
func (j *Journal) open(following bool, old *pipeline.Generation) (*pipeline.Generation, error) {
	g, o := &pipeline.Generation{Number: 1, Replicated: j.o.HASync != nil, Follower: following, Timings: j.timings}, j.o.Options
	if o.Following = following; old != nil {
		g.Number, o.Committed = old.Number+1, old.Committed()
	}
	var err error
	if g.Store, err = storage.Open(o); err != nil || !g.Replicated {
		return g, err
	}
	if _, visible := g.Extent(); o.HoldBack || !following {
		g.Commit(visible)
	}
	if g.Refuse(errStarting); following {
		g.Refuse(ErrFollower)
	}
	return g, nil
}

// Change is work on the files of a store that is not open. It returns the position up to which the log is as it was.
type Change func(storage.Options) (unchanged int64, err error)

// Reopen ends a generation, if it is still the current one, and starts the next as a follower or as a master.
// In between it runs change, unless that is nil. After a failure, the store recovers as it does from any other.
func (j *Journal) Reopen(old *pipeline.Generation, following bool, change Change) error {
	j.recovery.mu.Lock()
	defer j.recovery.mu.Unlock()
	if j.recovery.closed || old != j.Store() || old.Err() != nil {
		return supervise.ErrRestarting
	}
	old.Retire(remoting.Errorf(remoting.ServiceNotAvailable, "this broker's role is changing; try again"))
	old.Fence()
	var next *pipeline.Generation
	var err error
	if change != nil {
		var unchanged int64
		unchanged, err = change(j.o.Options)
		old.Uncommit(unchanged)
	}
	if err == nil {
		next, err = j.open(following, old)
	}
	if err != nil {
		go func() { _ = supervise.Do(j.stages.Writer, func(*writer.Actor) error { panic(err) }) }() // the supervisor logs it
		return err
	}
	j.generation.Store(next)
	// Last stage first, so that none hears of the generation from the one before it.
	for _, stage := range []*supervise.Ref{j.stages.Dispatch, j.stages.HASync, j.stages.Flush, j.stages.Writer} {
		stage.Send(pipeline.Begin{Generation: next})
	}
	j.stages.Checkpoint.Send(supervise.Wake{})
	j.succeed(old)
	return nil
}
