// Package journal runs the commit log's actors under one supervisor, and is how all others reach the store.
//
// When the writer, flush, HA-sync or dispatch fails, the store is opened again through crash recovery and all
// restart. Their mailboxes survive, so appends that had not reached the writer are served afterwards.
package journal

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/checkpoint"
	"github.com/apogee-mq/apogee/actors/dispatch"
	"github.com/apogee-mq/apogee/actors/flush"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/writer"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

// Options say where the store is and when it syncs.
type Options struct {
	storage.Options
	SyncFlush     bool
	FlushInterval time.Duration
	// HASync is set on a replica, which starts in the role that Following gives, and returns to it after any failure.
	HASync HASync
}

// Observer hears of changes to the store. Neither method may block.
type Observer interface {
	// Applied follows each batch, before its appends are done.
	Applied(state.Changes)
	// Recovered means that anything may have changed: a new generation has begun.
	Recovered()
}

// Journal is a running store.
type Journal struct {
	o          Options
	stages     pipeline.Stages
	generation atomic.Pointer[pipeline.Generation]
	observers  atomic.Pointer[[]Observer]
	recovery   recovery
	timings    *pipeline.Timings
}

// Start recovers the store and starts its actors.
func Start(tree *supervise.Tree, o Options) (*Journal, error) {
	j := &Journal{o: o, timings: pipeline.NewTimings(), recovery: recovery{fatal: make(chan error, 1)}}
	first, err := j.open(o.Following, nil)
	if err != nil {
		return nil, err
	}
	j.generation.Store(first)
	j.observers.Store(&[]Observer{})

	j.stages.Checkpoint = tree.Spawn("checkpoint", func(self *supervise.Ref) actor.Actor {
		return &checkpoint.Actor{Self: self, Current: j.Store, Log: o.Logger}
	})
	parent := tree.AllForOne("store", j.recover)
	j.stages.Dispatch = parent.Spawn("dispatch", func(*supervise.Ref) actor.Actor {
		return &dispatch.Actor{Stages: &j.stages, Generation: j.Store(), Announce: j.announce}
	})
	if o.HASync != nil {
		j.stages.HASync = parent.Spawn("hasync", func(self *supervise.Ref) actor.Actor { return o.HASync(self, &j.stages, j.Store()) })
	}
	j.stages.Flush = parent.Spawn("flush", func(*supervise.Ref) actor.Actor {
		return &flush.Actor{Stages: &j.stages, Generation: j.Store(), Interval: o.FlushInterval}
	})
	parent.Spawn("commitlog", func(self *supervise.Ref) actor.Actor {
		if j.stages.Writer == nil { // before it runs, since it writes unasked and the other stages answer it
			j.stages.Writer = self
		}
		return writer.New(self, &j.stages, j.Store(), o.SyncFlush)
	})
	return j, nil
}

// Store is the current generation, for reading. Do not keep it: recovery replaces it.
func (j *Journal) Store() *pipeline.Generation { return j.generation.Load() }

// Observe adds an observer. Only the goroutine that starts the broker may call it.
func (j *Journal) Observe(o Observer) {
	observers := append([]Observer{o}, *j.observers.Load()...)
	j.observers.Store(&observers)
}

func (j *Journal) announce(changes state.Changes) {
	for _, o := range *j.observers.Load() {
		o.Applied(changes)
	}
}

// WakeObservers has them all look at the store afresh.
func (j *Journal) WakeObservers() {
	for _, o := range *j.observers.Load() {
		o.Recovered()
	}
}

// Append hands entries to the writer, without blocking.
func (j *Journal) Append(a *messages.Append) {
	if !a.Essential {
		a.Began = j.timings.Now()
	}
	j.stages.Writer.Send(a)
}

// Commit stores essential entries and waits until they are applied.
func (j *Journal) Commit(entries []byte) error {
	return j.Await(&messages.Append{Entries: entries, Essential: true})
}

// Await is [Journal.Append] that waits for the outcome. It sets the append's Done.
func (j *Journal) Await(a *messages.Append) error {
	done := make(chan error, 1)
	a.Done = func(err error) { done <- err }
	j.Append(a)
	return <-done
}

// Barrier waits until every append made before it has been applied or has failed.
func (j *Journal) Barrier() error { return j.Commit(nil) }

// Roll ends the log's last segment, so that it can expire.
func (j *Journal) Roll() error { return supervise.Do(j.stages.Writer, (*writer.Actor).Roll) }

// Checkpoint saves a snapshot at a new position, after all that has been appended. A replica that takes no appends
// saves what it has applied, unless that may yet be cut.
func (j *Journal) Checkpoint() error {
	if err := j.Barrier(); err != nil && j.o.HASync == nil {
		return err
	}
	var save pipeline.Save
	if err := supervise.Do(j.stages.Dispatch, func(a *dispatch.Actor) (err error) {
		save, err = a.Checkpoint()
		return err
	}); err != nil || save.Checkpoint == nil {
		return err
	}
	return save.Generation.Save(save.Checkpoint)
}

// Close takes a last checkpoint, stops the actors and closes the store.
func (j *Journal) Close() error {
	err := j.Store().Sync() // so that the checkpoint's barrier vouches for all before it
	if err == nil {
		err = errors.Join(j.Checkpoint(), supervise.Do(j.stages.Writer, (*writer.Actor).Shrink))
	}
	for _, stage := range []*supervise.Ref{j.stages.Writer, j.stages.Flush, j.stages.HASync, j.stages.Dispatch, j.stages.Checkpoint} {
		if stage != nil {
			stage.Stop()
		}
	}
	return errors.Join(err, j.closeStore())
}
