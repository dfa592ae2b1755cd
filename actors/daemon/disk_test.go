package daemon_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func TestDiskThatStallsForASecondFailsNoSend(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	l := newLedger(rig)
	l.start()
	defer l.stop()
	l.awaitMore(20)
	resume := rig.Disk.Stall()
	time.Sleep(1200 * time.Millisecond)
	resume()
	l.awaitMore(20)
	l.stop()
	require.Empty(t, l.refusals)
	require.NoError(t, l.audit())
}

func TestRunningOutOfDescriptorsRefusesSendsUntilSomeAreFree(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	l := newLedger(rig)
	l.start()
	defer l.stop()
	l.awaitMore(100)
	var missedCheckpoint atomic.Bool
	rig.Disk.Intercept(func(op faultdisk.Op) error {
		if !slices.Contains([]faultdisk.Kind{faultdisk.Create, faultdisk.Open, faultdisk.List, faultdisk.SyncDir}, op.Kind) ||
			!missedCheckpoint.Load() && !strings.Contains(op.Path, "snapshot") {
			return nil
		}
		missedCheckpoint.Store(true)
		return syscall.EMFILE
	})
	rig.Await("a roll to fail", func() bool { _, refused := l.counts(); return refused > 20 })
	rig.Disk.Intercept(nil)
	l.awaitMore(100)
	l.stop()
	require.ErrorContains(t, errors.Join(l.refusals...), "too many open files")
	rig.PowerLoss()
	require.NoError(t, l.audit())
}

// fill sends until the disk is full, and returns the refusal.
func fill(rig *daemontest.Rig, l *ledger) (refusal error) {
	rig.Disk.SetFree(300 << 10)
	for refusal == nil {
		refusal = l.send(0)
	}
	return refusal
}

func TestFullDiskRefusesOnlySends(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1, func(c *settings.Config) { c.DiskReserve = 4 << 20 })
	l := newLedger(rig)
	rig.NewGroup("readers")
	rig.NewTopic("doomed", 1)
	require.Regexp(t, `\d+ bytes are free and \d+ are needed`, fill(rig, l))

	for offset, restart := range []func(){func() {}, rig.Restart, rig.PowerLoss, func() { rig.Crash("flush") }} {
		rig.Disk.SetFree(0)
		restart()
		rig.Disk.SetFree(0)
		commit := daemontest.Request(remoting.UpdateConsumerOffset, "consumerGroup", "readers", "topic", ledgerTopic, "queueId", 0, "commitOffset", offset+1)
		rig.Await("a commit", func() bool { return rig.Ask(commit).Err() == nil })
		require.NoError(t, l.audit())
	}
	rig.Do(daemontest.Request(remoting.DeleteTopicInBroker, "topic", "doomed"))
	require.ErrorContains(t, l.send(0), "the disk is full")

	rig.Disk.SetFree(1 << 30)
	require.NoError(t, l.send(0))
	require.NoError(t, l.audit())
}

func TestForcedCleaningMakesRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1, func(c *settings.Config) { c.CleanFileForciblyEnable = true })
	l := newLedger(rig)
	require.ErrorContains(t, fill(rig, l), "the disk is full")
	rig.Await("room", func() bool { return l.send(0) == nil })
	require.Positive(t, rig.ReadQueue(ledgerTopic, 0)[0].QueueOffset())
}
