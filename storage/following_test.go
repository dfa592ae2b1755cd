package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

// masterOf has a topic, and returns where each of its messages' batches ends.
func masterOf(t *testing.T, messages int) (master *bench, ends []int64) {
	master = newBench(t, faultdisk.New(0), "/store").mustOpen()
	master.commit(putTopic(nil, "t"))
	for i := range messages {
		master.send("t", fmt.Sprint(i, strings.Repeat(".", 400)))
		ends = append(ends, master.end())
	}
	return master, ends
}

func followerOf(master *bench, files *faultdisk.Disk) *bench {
	b := newBench(master.t, files, "/store")
	b.o.Following = true
	b.mustOpen().close()
	require.NoError(b.t, storage.Empty(b.o, master.LogID()))
	return b.mustOpen()
}

// copyFrom takes the master's log up to a position, in pieces that ignore its batches, and does not sync.
func (b *bench) copyFrom(master *bench, end int64) {
	var pending []byte
	for at := b.Tail().Position; at < end; {
		piece := make([]byte, min(777, end-at))
		n, err := master.ReadRaw(piece, at)
		require.NoError(b.t, err)
		pending, at = append(pending, piece[:n]...), at+int64(n)
		n, err = b.Appender().Copy(pending, b.Wrote)
		require.NoError(b.t, err)
		pending = pending[n:]
	}
}

func (b *bench) losePower(files *faultdisk.Disk) {
	if files = files.Reboot(); b.Store != nil {
		_ = b.Close()
	}
	b.Store, b.o.FS = nil, files
	b.mustOpen()
}

func TestFollowersTornTailIsNoDamageThoughTheMasterHadSyncedIt(t *testing.T) {
	master, ends := masterOf(t, 6)
	shortened := 0
	for seed := range uint64(40) {
		files := faultdisk.New(seed)
		b := followerOf(master, files)
		b.copyFrom(master, ends[0])
		require.NoError(t, b.Sync())
		require.NoError(t, b.CaughtUp())
		b.copyFrom(master, ends[5])
		b.losePower(files)
		require.False(t, b.Suspect(), "seed %d", seed)
		require.GreaterOrEqual(t, b.end(), ends[0])
		if b.end() < ends[5] {
			shortened++
		}
		b.copyFrom(master, ends[5])
		require.Equal(t, master.messages("t"), b.mustOpen().messages("t"))
	}
	require.Positive(t, shortened)
}

func TestCutSurvivesAPowerLossAtAnyPoint(t *testing.T) {
	master, ends := masterOf(t, 30)
	for nth, interrupted := 1, true; interrupted; nth++ {
		files := faultdisk.New(uint64(nth))
		b := followerOf(master, files)
		for _, end := range []int64{ends[2], ends[29]} {
			b.copyFrom(master, end)
			b.mustOpen().checkpoint()
		}
		require.NoError(t, b.CaughtUp())
		b.close()
		happened := files.FailAt(nth, faultdisk.Op.Changes, faultdisk.ErrPowerOff)
		err := storage.Cut(b.o, ends[4], 0)
		interrupted = happened()
		b.losePower(files)
		require.False(t, b.Suspect())
		got := b.messages("t")
		require.Equal(t, master.messages("t")[:max(len(got), 5)], got, "operation %d", nth)
		if err == nil {
			require.Len(t, got, 5)
		}
	}
}

func TestCopyRefusesAnyChangedByteAndGoesOn(t *testing.T) {
	master, ends := masterOf(t, 2)
	b := followerOf(master, faultdisk.New(0))
	b.copyFrom(master, ends[0])
	batch := make([]byte, ends[1]-ends[0])
	_, err := master.ReadRaw(batch, ends[0])
	require.NoError(t, err)
	for i := range batch {
		batch[i] ^= 1
		_, err := b.Appender().Copy(batch, b.Wrote)
		require.Equal(t, &commitlog.CopyError{Position: ends[0]}, err, "byte %d", i)
		batch[i] ^= 1
	}
	b.copyFrom(master, ends[1])
	require.Equal(t, master.messages("t"), b.mustOpen().messages("t"))
}

func TestVerifyGoesByHowFarASlaveItselfHasSynced(t *testing.T) {
	master, ends := masterOf(t, 5)
	for synced, damaged := range map[int64]bool{ends[1]: false, ends[4]: true} {
		b := followerOf(master, faultdisk.New(0))
		b.copyFrom(master, synced)
		require.NoError(t, b.Sync())
		b.copyFrom(master, ends[4])
		b.close()
		segment := "commitlog/" + disk.PositionName(0)
		b.put(segment, flipped(b.image()[segment], int(ends[2])-9))
		require.Equal(t, damaged, len(b.verify().Damage) > 0)
	}
}
