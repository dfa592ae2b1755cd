package decider_test

import (
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

// obedientCore runs the functions that it is sent.
type obedientCore struct {
	*decider.Context
	abandoned bool
}

func (c *obedientCore) Receive(message any) {
	if run, ok := message.(func(*obedientCore)); ok {
		run(c)
	}
}

func (c *obedientCore) Abandon(error) { c.abandoned = true }

func TestAppendsThatEndDuringAStopWaitForTheCoresLastTurn(t *testing.T) {
	tree, files := supervise.NewTree(zerolog.Nop()), faultdisk.New(1)
	defer tree.Close()
	require.NoError(t, files.MakeDir("/store"))
	j, err := journal.Start(tree, journal.Options{
		FS: files, Dir: "/store", SegmentSize: 64 << 10, CheckpointBytes: 1 << 20, SyncFlush: true,
	})
	require.NoError(t, err)
	ref := decider.Spawn(tree, j, "decider", 0, func(ctx *decider.Context) decider.Core { return &obedientCore{Context: ctx} })
	const appends = 10
	var finished sync.WaitGroup
	finished.Add(appends)
	count := 0 // unguarded, as a core's state is

	ref.Send(func(c *obedientCore) {
		c.Self.Retire()
		for range appends {
			c.Append(nil, func(error) {
				assert.True(t, c.abandoned, "it was called during the core's turn")
				count++
				finished.Done()
			})
		}
		assert.NoError(t, j.Barrier())
	})

	finished.Wait()
	require.Equal(t, appends, count)
	require.NoError(t, j.Close())
}
