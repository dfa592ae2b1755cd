// Package decider runs the actors that read the tables, decide something, and append the decision.
//
// Such an actor remembers the decisions that are not applied yet, or it would make them twice. That memory is
// worthless after a restart, a recovery or a failed append. So each time its core is built afresh, behind a barrier.
package decider

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const retryAfter = 200 * time.Millisecond

var errFollower = remoting.Errorf(remoting.ServiceNotAvailable, "this broker is a slave; ask the master")

// Core is a decider's logic and soft state. When it is built, every earlier decision is in the tables or lost for good.
type Core interface {
	// Receive takes what is sent to the decider, and [supervise.Wake]. A new core gets a Wake at once.
	Receive(message any)
	// Abandon is the last call. The core answers the requests that it holds, other than those of appends in flight.
	Abandon(err error)
}

// Context is a core's access to the log.
type Context struct {
	Self  *supervise.Ref
	Store *pipeline.Generation
	shell *shell
}

// Append stores essential entries. done is called exactly once, in the decider's turn or after its last, even if the
// core has been abandoned by then. A failure abandons it, but appends already in flight may still succeed, so tables must check what they apply.
func (c *Context) Append(entries []byte, done func(error)) {
	if c.shell.context != c {
		c.Self.Send(&appended{c, done, supervise.ErrRestarting})
		return
	}
	c.shell.journal.Append(&messages.Append{Entries: entries, Essential: true, Generation: c.Store.Number, Done: func(err error) {
		c.Self.Send(&appended{c, done, err})
	}})
}

type appended struct {
	by   *Context
	done func(error)
	err  error
}

// Fail is for an outcome that a stopping decider's mailbox has refused. The core may still be at work then.
func (a *appended) Fail(error) {
	if a.done == nil {
		return // it has panicked
	}
	go func() {
		w := a.by.shell.watcher
		a.by.Self.Stop()
		w.afterStop.Lock()
		defer w.afterStop.Unlock()
		a.finish()
	}()
}

func (a *appended) finish() {
	if done := a.done; done != nil {
		a.done = nil
		done(a.err)
	}
}

// Spawn starts a decider, which also gets a Wake after any batch that has one of the watched kinds. It has no core
// while the broker is a slave or cannot write; requests that are a [supervise.Failer] are then refused.
func Spawn(tree *supervise.Tree, j *journal.Journal, name string, watched entry.KindSet, build func(*Context) Core) *supervise.Ref {
	w := &watcher{kinds: watched}
	w.ref = tree.Spawn(name, func(self *supervise.Ref) actor.Actor {
		w.poked.Store(false)
		return &shell{self: self, journal: j, build: build, watcher: w}
	})
	j.Observe(w)
	return w.ref
}

type watcher struct {
	ref   *supervise.Ref
	kinds entry.KindSet
	poked atomic.Bool

	afterStop sync.Mutex // gives turns once the actor no longer does
}

type poke struct{}

func (w *watcher) Applied(changes state.Changes) {
	if changes.Kinds&w.kinds != 0 {
		w.Recovered()
	}
}

func (w *watcher) Recovered() {
	if !w.poked.Swap(true) {
		w.ref.Send(poke{})
	}
}

type shell struct {
	self    *supervise.Ref
	journal *journal.Journal
	build   func(*Context) Core
	watcher *watcher
	context *Context
	core    Core
}

func (s *shell) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Restarting:
		s.abandon(supervise.ErrRestarting)
	case *actor.Stopping:
		s.abandon(supervise.ErrStopped)
	case *appended:
		m.finish()
		if m.err != nil && m.by == s.context {
			s.abandon(m.err)
			s.self.WakeBy(time.Now().Add(retryAfter))
		}
	case poke, *actor.Started:
		s.watcher.poked.Store(false)
		s.deliver(supervise.Wake{})
	default:
		s.deliver(m)
	}
}

func (s *shell) deliver(message any) {
	if s.context != nil && s.context.Store != s.journal.Store() {
		s.abandon(supervise.ErrRestarting)
	}
	if s.core == nil {
		if err := s.rebuild(); err != nil {
			if request, ok := message.(supervise.Failer); ok {
				request.Fail(err)
			}
			return
		}
		if _, isWake := message.(supervise.Wake); !isWake {
			s.core.Receive(supervise.Wake{})
		}
	}
	s.core.Receive(message)
}

func (s *shell) rebuild() error {
	store := s.journal.Store()
	if store.Follower {
		return errFollower
	}
	if err := s.journal.Barrier(); err != nil {
		s.self.WakeBy(time.Now().Add(retryAfter))
		return err
	}
	if store != s.journal.Store() {
		return s.rebuild()
	}
	s.context = &Context{Self: s.self, Store: store, shell: s}
	s.core = s.build(s.context)
	return nil
}

func (s *shell) abandon(err error) {
	if core := s.core; core != nil {
		s.core, s.context = nil, nil
		core.Abandon(err)
	}
}
