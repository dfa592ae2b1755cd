package storage_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

func numbered(n int64) string { return fmt.Sprint(n, strings.Repeat(".", 300)) }

func runningStore(t *testing.T, messages int64) *bench {
	b := newBench(t, disk.OS{}, t.TempDir()).mustOpen()
	b.commit(putTopic(nil, "t"))
	for n := range messages {
		require.NoError(t, b.sendAndTidy(n, 1<<20))
	}
	return b
}

// sendAndTidy sends one message, takes a checkpoint if one is due, and then keeps only some bytes of the log.
func (b *bench) sendAndTidy(n, keep int64) error {
	if err := b.write(message(nil, b.Topics.Named("t"), 0, numbered(n)), false); err != nil || !b.CheckpointDue() {
		return err
	}
	if err := b.Save(b.Checkpoint()); err != nil {
		return err
	}
	return b.Expire(b.end() - keep)
}

func (b *bench) backUp(ctx context.Context, to string, progress func()) error {
	_, err := storage.Backup(ctx, disk.OS{ReadOnly: true}, b.o.Dir, to, func(int64, int64) { progress() })
	return err
}

// checkCopy requires a sound store with no gap in its queue, and returns that queue's ends.
func checkCopy(t *testing.T, dir string) (first, next int64) {
	t.Helper()
	b := newBench(t, disk.OS{}, dir)
	require.Empty(t, b.verify().Damage)
	defer b.mustOpen().close()
	q, err := b.Queue(b.Topics.Named("t").ID, 0)
	require.NoError(t, err)
	var want []string
	for n := q.Min; n < q.Next; n++ {
		want = append(want, fmt.Sprintf("%d:%s", n, numbered(n)))
	}
	require.Equal(t, want, b.messages("t"))
	return q.Min, q.Next
}

func TestBackupKeepsWhatExpiresWhileItRuns(t *testing.T) {
	b, to, sent := runningStore(t, 30), t.TempDir(), int64(30)
	require.NoError(t, b.backUp(t.Context(), to, func() {
		for ; sent < 80; sent++ {
			require.NoError(t, b.sendAndTidy(sent, 0))
		}
	}))
	q, err := b.Queue(b.Topics.Named("t").ID, 0)
	require.NoError(t, err)
	require.Greater(t, q.Min, int64(30))
	first, next := checkCopy(t, to)
	require.Zero(t, first)
	require.GreaterOrEqual(t, next, int64(30))
}

func TestBackupOfABusyStoreHasAllThatWasWrittenBefore(t *testing.T) {
	b := runningStore(t, 1)
	var sent atomic.Int64
	sent.Store(1)
	ctx, stop := context.WithCancel(t.Context())
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for ; ctx.Err() == nil && err == nil; sent.Add(1) {
			err = b.sendAndTidy(sent.Load(), 16<<10)
		}
		return err
	})
	defer func() {
		stop()
		require.NoError(t, writer.Wait())
	}()
	for range 10 {
		to, before := t.TempDir(), sent.Load()
		require.NoError(t, b.backUp(ctx, to, func() {}))
		_, next := checkCopy(t, to)
		require.GreaterOrEqual(t, next, before)
	}
}

func TestBackupRefusesDamageAndLeavesNothing(t *testing.T) {
	b := runningStore(t, 4)
	require.NoError(t, b.Sync())
	b.send("t", numbered(4)) // which vouches for the others
	segment := b.path("commitlog/" + disk.PositionName(0))
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(segment, flipped(data, 1000), 0o600))
	to := t.TempDir()
	require.ErrorContains(t, b.backUp(t.Context(), to, func() {}), "the commit log is damaged")
	left, err := os.ReadDir(to)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestUnfinishedBackupIsNoStore(t *testing.T) {
	b, to, killed := runningStore(t, 3), t.TempDir(), filepath.Join(t.TempDir(), "killed")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	require.ErrorIs(t, b.backUp(ctx, to, func() {
		require.NoError(t, os.CopyFS(killed, os.DirFS(to)))
		interrupt()
	}), context.Canceled)
	require.ErrorContains(t, newBench(t, disk.OS{}, killed).open(), "did not finish")
	_, err := storage.Verify(disk.OS{}, killed, func(int64, int64) {})
	require.ErrorContains(t, err, "did not finish")

	require.NoError(t, b.backUp(t.Context(), killed, func() {}))
	_, next := checkCopy(t, killed)
	require.EqualValues(t, 3, next)
	require.ErrorContains(t, b.backUp(t.Context(), killed, func() {}), "is not empty")
	nameServers := t.TempDir()
	require.NoError(t, disk.OS{}.MakeDir(nameServers+"/namesrv"))
	require.ErrorContains(t, b.backUp(t.Context(), nameServers, func() {}), "it holds namesrv")
	require.ErrorContains(t, b.backUp(t.Context(), b.path("copy"), func() {}), "only to be read")
}
