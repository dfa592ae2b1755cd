package supervise

import (
	"sync/atomic"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

type generation int64

func TestNoOldIncarnationHearsFromANewOne(t *testing.T) {
	tree := NewTree(zerolog.Nop())
	defer tree.Close()
	var current atomic.Int64
	parent := tree.AllForOne("stages", func() error { current.Add(1); return nil })
	const receivers = 8
	var all []*Ref
	behind := make(chan generation, receivers)
	for range receivers {
		all = append(all, parent.Spawn("receiver", func(*Ref) actor.Actor {
			own := generation(current.Load())
			return receiveFunc(func(ctx actor.Context) {
				if sender, ok := ctx.Message().(generation); ok {
					behind <- sender - own
				}
			})
		}))
	}
	sender := parent.Spawn("sender", func(*Ref) actor.Actor {
		return receiveFunc(func(ctx actor.Context) {
			if _, started := ctx.Message().(*actor.Started); started {
				for _, receiver := range all {
					receiver.Send(generation(current.Load()))
				}
			}
		})
	})
	for range 5 {
		for range receivers {
			require.Zero(t, <-behind)
		}
		sender.Send(make(crash, 1))
	}
}

type receiveFunc func(actor.Context)

func (f receiveFunc) Receive(ctx actor.Context) { f(ctx) }
