// Package writer is the commit log's one writer, which takes the place of a lock.
package writer

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

const (
	// fullBatch is written at once, even while the disk is busy with a sync.
	fullBatch = 128 << 10
	// vouchAfter is how long the log idles before an empty batch records that its tail is on disk.
	vouchAfter = time.Second
	// longestGathering is how long a replica's appends wait for a slow sync. HA-sync can time out only what is written.
	longestGathering = 50 * time.Millisecond
)

// mailboxDrained is sent to itself behind the appends that are to share a batch.
type mailboxDrained struct{}

// Actor gives entries their positions, queue offsets and time, and writes each batch with one call.
// Admission bounds its mailbox. A restart fails the appends of the open batch, which were not stored.
type Actor struct {
	self       *supervise.Ref
	stages     *pipeline.Stages
	generation *pipeline.Generation
	appender   *storage.Appender
	syncFlush  bool

	open      []*messages.Append
	marked    bool  // a mailboxDrained is on its way
	written   int64 // the end of the last batch
	writtenAt time.Time
	unvouched bool
}

// New makes an incarnation for one generation.
func New(self *supervise.Ref, stages *pipeline.Stages, generation *pipeline.Generation, syncFlush bool) *Actor {
	return &Actor{self: self, stages: stages, generation: generation, appender: generation.Appender(), syncFlush: syncFlush}
}

// Receive implements [actor.Actor].
func (a *Actor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *messages.Append:
		a.add(m)
	case mailboxDrained:
		a.marked = false
		a.writeUnlessSyncing()
	case pipeline.Synced:
		a.mark()
	case *actor.Started:
		a.start()
	case pipeline.Begin:
		if m.Generation.Number > a.generation.Number {
			a.failOpen(a.generation.Err())
			*a = *New(a.self, a.stages, m.Generation, a.syncFlush)
			a.start()
		}
	case supervise.Wake:
		a.write()
		a.vouch()
	case *actor.Restarting:
		a.failOpen(supervise.ErrRestarting)
	case *actor.Stopping:
		a.failOpen(supervise.ErrStopped)
	}
}

func (a *Actor) start() {
	a.unvouched = !a.generation.Follower // recovery may have found a tail that nothing vouches for
	a.self.WakeBy(time.Now().Add(vouchAfter))
}

func (a *Actor) add(m *messages.Append) {
	if a.generation.Follower && len(m.Entries) == 0 {
		m.Finish(a.generation.Err()) // nothing can be in flight before this barrier
		return
	}
	if err := a.admit(m); err != nil {
		m.Fail(err)
		return
	}
	now := time.Now()
	a.appender.Add(m.Entries, now.UnixMilli())
	a.open = append(a.open, m)
	switch {
	case a.appender.Pending() >= fullBatch:
		a.write()
	case !a.syncing():
		a.mark()
	}
	if a.generation.Replicated && len(a.open) == 1 {
		a.self.WakeBy(now.Add(longestGathering))
	}
}

// admit makes room for an append, before any offset is given to it.
func (a *Actor) admit(m *messages.Append) error {
	switch refusal := a.generation.Refusal(); {
	case a.generation.Err() != nil:
		return a.generation.Err()
	case refusal != nil:
		return refusal
	case m.Generation != 0 && m.Generation != a.generation.Number:
		return supervise.ErrRestarting
	case len(m.Entries) > entry.MaxSize:
		return remoting.Errorf(remoting.MessageIllegal, "one append of %d bytes is over the limit of %d", len(m.Entries), entry.MaxSize)
	case a.appender.HasRoom(len(m.Entries), m.Essential):
		return nil
	}
	a.write()
	return a.check(a.appender.MakeRoom(len(m.Entries), m.Essential))
}

// check turns a full disk into a refusal, and any other fault into a recovery.
func (a *Actor) check(err error) error {
	if disk.IsFull(err) {
		return remoting.Errorf(remoting.ServiceNotAvailable, "%v", err)
	}
	if err != nil {
		a.generation.Abort(err)
	}
	return a.generation.Err()
}

func (a *Actor) mark() {
	if !a.marked && len(a.open) > 0 {
		a.marked = true
		a.self.Send(mailboxDrained{})
	}
}

// syncing tells whether a Synced is still to come. Until then small appends gather, which saves a write for each.
func (a *Actor) syncing() bool { return a.syncFlush && a.generation.Synced() < a.written }

func (a *Actor) writeUnlessSyncing() {
	if !a.syncing() {
		a.write()
	}
}

func (a *Actor) write() {
	if len(a.open) == 0 {
		return
	}
	batch, err := a.appender.Write()
	if err != nil {
		a.failOpen(a.check(err))
		return
	}
	flight := &pipeline.Flight{Generation: a.generation, Batch: batch, Appends: a.open}
	a.open, a.written = make([]*messages.Append, 0, len(flight.Appends)), batch.End().Position
	if batch.Size > commitlog.HeaderSize {
		a.unvouched, a.writtenAt = true, time.Now()
		a.self.WakeBy(a.writtenAt.Add(vouchAfter))
	}
	if a.generation.Replicated {
		a.replicate(flight)
		return
	}
	if a.syncFlush {
		a.stages.Flush.Send(flight)
		return
	}
	if a.generation.Synced() >= batch.Position {
		a.stages.Flush.Send(pipeline.Unsynced{})
	}
	a.stages.Dispatch.Send(flight)
}

func (a *Actor) vouch() {
	switch {
	case !a.unvouched:
	case time.Since(a.writtenAt) < vouchAfter || a.generation.Unsynced():
		a.self.WakeBy(time.Now().Add(vouchAfter / 4))
	default:
		a.unvouched = false
		a.add(&messages.Append{Essential: true, Done: func(error) {}})
	}
}

func (a *Actor) failOpen(err error) {
	for _, m := range a.open {
		m.Fail(err)
	}
	a.open = nil
}

// Roll ends the log's last segment. Call it through [supervise.Do].
func (a *Actor) Roll() error { return a.betweenBatches(a.appender.Roll) }

// Shrink gives back the space that was allocated ahead. Call it through [supervise.Do].
func (a *Actor) Shrink() error { return a.betweenBatches(a.appender.Shrink) }

func (a *Actor) betweenBatches(change func() error) error {
	if a.write(); a.generation.Err() != nil {
		return a.generation.Err()
	}
	return a.check(change())
}
