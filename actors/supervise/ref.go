package supervise

import (
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Errors for requests that an actor could not serve. Clients retry both.
var (
	ErrRestarting = remoting.Errorf(remoting.ServiceNotAvailable, "a part of the server is restarting; try again")
	ErrStopped    = remoting.Errorf(remoting.ServiceNotAvailable, "the server is stopping")
)

// Failer is a message that somebody waits on.
type Failer interface{ Fail(error) }

// Wake is what an actor receives when the time given to [Ref.WakeBy] has come.
type Wake struct{}

// Ref is an actor's address. It outlives restarts.
type Ref struct {
	health
	name       string
	parent     *Supervisor
	serial     uint64
	pid        *actor.PID
	mailbox    actor.Mailbox
	dispatcher dispatcher
	stopped    chan struct{}

	gate    sync.RWMutex // keeps every send ahead of the poison pill
	retired bool

	alarm   *time.Timer // only the actor itself touches these two
	alarmAt time.Time
}

// Send puts a message in the mailbox, without blocking.
func (r *Ref) Send(message any) {
	r.gate.RLock()
	retired := r.retired
	if !retired {
		r.mailbox.PostUserMessage(message) // where a send to the PID ends, three cache misses later
	}
	r.gate.RUnlock()
	if failer, ok := message.(Failer); retired && ok {
		failer.Fail(ErrStopped)
	}
}

// Retire stops the actor once it has handled what is in its mailbox, and does not wait.
func (r *Ref) Retire() {
	r.gate.Lock()
	defer r.gate.Unlock()
	if !r.retired {
		r.retired = true
		r.parent.tree.system.Root.Poison(r.pid)
	}
}

// Stop retires the actor and waits for it.
func (r *Ref) Stop() {
	r.Retire()
	<-r.stopped
}

// WakeBy has the actor receive a [Wake] at t, unless one is due sooner. Only the actor itself may call it.
// There is one alarm for each address, so restarts cannot pile timers up.
func (r *Ref) WakeBy(t time.Time) {
	if !r.alarmAt.IsZero() && !t.Before(r.alarmAt) {
		return
	}
	r.alarmAt = t
	if r.alarm == nil {
		r.alarm = time.AfterFunc(time.Until(t), func() { r.Send(Wake{}) })
	} else {
		r.alarm.Reset(time.Until(t))
	}
}

func (r *Ref) status() remoting.ActorStatus {
	status := r.report(r.name, r.parent.name)
	status.Mailbox = max(r.mailbox.UserMessageCount(), 0)
	return status
}

// Do runs f on the actor's state, in its turn in the mailbox, and waits for the result. It suits
// requests off the hot path. No actor may call it on itself.
func Do[A actor.Actor](r *Ref, f func(A) error) error {
	t := &task{run: func(a actor.Actor) error { return f(a.(A)) }, done: make(chan error, 1)}
	r.Send(t)
	return <-t.done
}

type task struct {
	run  func(actor.Actor) error
	done chan error
}

func (t *task) Fail(err error) { t.done <- err }
