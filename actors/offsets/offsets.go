// Package offsets is the actor that keeps consumer groups' offsets ahead of the log.
package offsets

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	saveInterval    = time.Second
	commitsPerEntry = 4096
)

// Offsets is the actor's address.
type Offsets struct{ ref *supervise.Ref }

// Start starts the actor.
func Start(tree *supervise.Tree, j *journal.Journal) *Offsets {
	return &Offsets{tree.Spawn("offsets", func(self *supervise.Ref) actor.Actor {
		return &offsetsActor{self: self, journal: j, overlay: newOverlay(), volatile: volatile{}}
	})}
}

// Commit moves cursors without blocking. If done is given, it is called once they are in the log;
// otherwise they go there within a second. A slave keeps them only in memory.
func (o *Offsets) Commit(done func(error), commits ...state.Commit) {
	o.ref.Send(&commit{commits, done})
}

// Save moves cursors and waits until they, and all earlier commits, are in the log.
func (o *Offsets) Save(commits ...state.Commit) error {
	done := make(chan error, 1)
	o.Commit(func(err error) { done <- err }, commits...)
	return <-done
}

// At returns a cursor's offset, if it has one.
func (o *Offsets) At(cursor state.Cursor) (offset int64, ok bool, err error) {
	err = supervise.Do(o.ref, func(a *offsetsActor) error {
		offset, ok = a.at(cursor)
		return nil
	})
	return offset, ok, err
}

// InTopic returns a group's offsets in a topic's first queues, with one question to the actor. One that it lacks is 0 or less.
func (o *Offsets) InTopic(group string, topicID uint32, queues int32) ([]int64, error) {
	offsets := make([]int64, queues)
	return offsets, supervise.Do(o.ref, func(a *offsetsActor) error {
		for id := range queues {
			offsets[id], _ = a.at(state.Cursor{Group: group, TopicID: topicID, QueueID: id})
		}
		return nil
	})
}

// Close saves what is left and stops the actor.
func (o *Offsets) Close() error {
	defer o.ref.Stop()
	return o.Save()
}

type commit struct {
	commits []state.Commit
	done    func(error)
}

func (c *commit) Fail(err error) {
	if c.done != nil {
		c.done(err)
	}
}

type saved struct {
	by  *offsetsActor
	err error
}

// offsetsActor has at most one append in flight, and gathers commits meanwhile. It holds a value for each
// cursor that moved in the last second. A restart loses those that nobody waited for.
type offsetsActor struct {
	self    *supervise.Ref
	journal *journal.Journal
	overlay overlay
	waiting []func(error) // for the next append
	saving  bool

	volatile volatile
}

func (a *offsetsActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		a.append(nil) // an earlier incarnation's append may be in flight
	case *commit:
		a.commit(m)
	case saved:
		if m.by == a {
			a.saving = false
			a.overlay.settle(m.err == nil)
			a.saveSoon()
		}
	case supervise.Wake:
		a.save()
	case *actor.Restarting, *actor.Stopping:
		finish(a.waiting, supervise.ErrRestarting)
	}
}

func (a *offsetsActor) at(cursor state.Cursor) (int64, bool) {
	if store := a.journal.Store(); store.Follower {
		return a.volatile.at(store.Offsets, cursor)
	}
	if offset, ok := a.overlay.at(cursor); ok {
		return offset, true
	}
	return a.journal.Store().Offsets.At(cursor)
}

func (a *offsetsActor) commit(m *commit) {
	if store := a.journal.Store(); store.Follower {
		if err := a.volatile.commit(store.Offsets, m.commits); m.done != nil {
			m.done(err)
		}
		return
	}
	clear(a.volatile)
	for _, c := range m.commits {
		if _, overtaken := a.journal.Store().Resets.Pending(c.Cursor); overtaken {
			continue
		}
		// While an append is in flight, the table may be about to change.
		if offset, ok := a.at(c.Cursor); !ok || offset != c.Offset || a.saving {
			a.overlay.changed[c.Cursor] = c.Offset
		}
	}
	if m.done != nil {
		a.waiting = append(a.waiting, m.done)
	}
	a.saveSoon()
}

func (a *offsetsActor) saveSoon() {
	if len(a.waiting) > 0 {
		a.save()
	} else if len(a.overlay.changed) > 0 {
		a.self.WakeBy(time.Now().Add(saveInterval))
	}
}

func (a *offsetsActor) save() {
	if a.saving {
		return
	}
	if a.journal.Store().Follower { // what a deposed master had yet to log would one day overwrite later offsets
		finish(a.waiting, journal.ErrFollower)
		a.waiting, a.overlay = nil, newOverlay()
		return
	}
	var entries []byte
	for commits := range slices.Chunk(a.overlay.take(), commitsPerEntry) {
		entries = state.AppendOffsets(entries, commits)
	}
	if entries == nil {
		finish(a.waiting, nil)
		a.waiting = nil
		return
	}
	a.append(entries)
}

func (a *offsetsActor) append(entries []byte) {
	var waiting []func(error)
	if a.saving = true; len(a.overlay.changed) == 0 {
		waiting, a.waiting = a.waiting, nil
	}
	a.journal.Append(&messages.Append{Entries: entries, Essential: true, Done: func(err error) {
		a.self.Send(saved{a, err})
		finish(waiting, err)
	}})
}

func finish(waiting []func(error), err error) {
	for _, done := range waiting {
		done(err)
	}
}
