package supervise

import (
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

type numbered struct{ sender, n int }

type recorder struct{ seen map[int][]int }

func (r recorder) Receive(ctx actor.Context) {
	if m, ok := ctx.Message().(numbered); ok {
		r.seen[m.sender] = append(r.seen[m.sender], m.n)
	}
}

func TestHandedMessagesArriveOnceAndInOrderAcrossRestarts(t *testing.T) {
	const senders, each = 4, 2000
	tree, seen := NewTree(zerolog.Nop()), map[int][]int{}
	defer tree.Close()
	ref := tree.Spawn("recorder", func(*Ref) actor.Actor { return recorder{seen} })
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for n := range each {
				switch m := (numbered{sender, n}); {
				case n == each/2:
					ref.Hand(make(crash, 1)) // its panic must not reach this goroutine
					ref.Hand(m)
				case n%3 == 0:
					ref.Send(m)
				default:
					ref.Hand(m)
				}
			}
		})
	}
	sending.Wait()
	ref.Stop()
	for sender := range senders {
		require.Len(t, seen[sender], each)
		require.IsIncreasing(t, seen[sender])
	}
}
