// Package pipeline holds what the commit log's actors share: the store as it was last opened, and the batches in flight.
package pipeline

import (
	"sync"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Stages are the addresses of the log's actors. Only a replica has HASync.
type Stages struct{ Writer, Flush, HASync, Dispatch, Checkpoint *supervise.Ref }

// Generation is one opening of the store. A failure ends it, and recovery starts the next.
type Generation struct {
	*storage.Store
	Number uint64
	// Follower is set on a slave, which stores only what its master sends. A change of role starts a new generation.
	Follower bool
	// Replicated is set on any broker that shares its log.
	Replicated bool
	Timings    *Timings

	replicated
	ended   atomic.Pointer[error]
	mu      sync.Mutex
	orphans []*Flight
	verdict func(*Flight) error
}

// Err says why the generation takes no more writes, or is nil.
func (g *Generation) Err() error {
	if err := g.ended.Load(); err != nil {
		return *err
	}
	return nil
}

// End refuses writes from now on, with the cause.
func (g *Generation) End(cause error) {
	g.Retire(remoting.Errorf(remoting.ServiceNotAvailable, "the store is recovering: %v", cause))
}

// Retire refuses writes from now on, with that very error.
func (g *Generation) Retire(err error) { g.ended.Store(&err) }

// Abort ends the generation after a fault of the store, and has the supervisor recover it.
func (g *Generation) Abort(fault error) {
	if g.Err() == nil {
		g.End(fault)
		panic(fault)
	}
}

// Settle answers the flights that the generation's end cut off. Those that recovery found, below
// recovered, are stored, and saying so spares their producers a retry that would double them.
// On a replica they must be committed too.
func (g *Generation) Settle(recovered int64) {
	if g.Replicated {
		recovered = min(recovered, g.Committed())
	}
	verdict := func(f *Flight) error {
		if f.Batch.End().Position <= recovered {
			return nil
		}
		return g.Err()
	}
	g.mu.Lock()
	orphans := g.orphans
	g.orphans, g.verdict = nil, verdict
	g.mu.Unlock()
	for _, f := range orphans {
		f.Finish(verdict(f))
	}
}

// Flight is a written batch on its way to being acknowledged.
type Flight struct {
	Generation *Generation
	Batch      *commitlog.Batch
	Appends    []*messages.Append
}

// Finish answers the appends.
func (f *Flight) Finish(err error) {
	if err == nil {
		f.Generation.Timings.committed(f.Appends)
	}
	for len(f.Appends) > 0 {
		next := f.Appends[0]
		f.Appends = f.Appends[1:] // first, since a finished append may be reused at once
		next.Finish(err)
	}
}

// Fail leaves the flight for recovery to settle.
func (f *Flight) Fail(error) {
	g := f.Generation
	g.mu.Lock()
	verdict := g.verdict
	if verdict == nil {
		g.orphans = append(g.orphans, f)
	}
	g.mu.Unlock()
	if verdict != nil {
		f.Finish(verdict(f))
	}
}

// Synced tells the writer that the disk is free for the next batch.
type Synced struct{}

// Unsynced tells the flush actor that acknowledged batches wait for a sync.
type Unsynced struct{}

// Save asks the checkpoint actor to put a checkpoint on disk.
type Save struct {
	Generation *Generation
	Checkpoint *storage.Checkpoint
}
