package supervise

import (
	"errors"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

var errInjected = errors.New("crashed on request")

// crash asks for a panic, and hears once it is under way.
type crash chan error

// Fail reports success for the very panic that was asked for.
func (c crash) Fail(err error) {
	if errors.Is(err, ErrRestarting) {
		err = nil
	}
	c <- err
}

// guard wraps each incarnation of an actor with what all of them need.
type guard struct {
	ref   *Ref
	actor actor.Actor
}

func (g *guard) Receive(ctx actor.Context) {
	defer g.reportPanic(ctx)
	switch m := ctx.Message().(type) {
	case crash:
		panic(errInjected)
	case *task:
		m.done <- m.run(g.actor)
		return
	case Wake:
		g.ref.alarmAt = time.Time{}
	case *actor.Restarting:
		defer g.ref.restarted()
	case *actor.Stopped:
		if g.ref.alarm != nil {
			g.ref.alarm.Stop()
		}
		g.ref.parent.forget(g.ref)
		close(g.ref.stopped)
		return
	}
	g.actor.Receive(ctx)
}

func (g *guard) reportPanic(ctx actor.Context) {
	reason := recover()
	if reason == nil {
		return
	}
	event := g.ref.parent.tree.log.Error().Str("actor", g.ref.name)
	// An actor reports a fault of the disk by panicking with the error. Only a bug needs its stack.
	err, isError := reason.(error)
	if _, isBug := reason.(runtime.Error); isBug || !isError {
		event.Bytes("stack", debug.Stack())
	}
	if isError {
		event.Err(err)
	} else {
		event.Any("error", reason)
	}
	event.Msg("an actor failed and will restart")

	switch m := ctx.Message().(type) {
	case *actor.Restarting, *actor.Stopping:
		return // a panic here would leave it neither running nor stopped
	case Failer:
		m.Fail(ErrRestarting)
	}
	panic(reason)
}
