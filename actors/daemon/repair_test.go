package daemon_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

func TestTimersFireAfterARepairHasRemovedOne(t *testing.T) {
	rig := daemontest.Start(t, 1)
	rig.NewTopic("later", 1)
	due := fmt.Sprint(time.Now().Add(daemontest.Patience / 2).UnixMilli()) // none may fire before the repair
	for _, body := range []string{"before", "the victim", "after"} {
		rig.Do(daemontest.SendRequest("later", 0, body, "TIMER_DELIVER_MS", due))
	}
	require.NoError(t, rig.Daemon.Close())

	segment := filepath.Join(rig.Config.StorePathRootDir, "commitlog", disk.PositionName(0))
	data, err := disk.ReadFile(rig.Disk, segment)
	require.NoError(t, err)
	require.NoError(t, disk.WriteFile(rig.Disk, segment, bytes.Replace(data, []byte("victim"), []byte("######"), 1)))
	report, err := storage.Repair(rig.Disk, rig.Config.StorePathRootDir, func(int64, int64) {})
	require.NoError(t, err)
	require.Len(t, report.Damage, 1)

	rig.Restart()
	t.Parallel() // only now, so that the timers run down while other tests run
	rig.Await("the other timers", func() bool { return len(rig.ReadQueue("later", 0)) >= 2 })
	fired := rig.ReadQueue("later", 0)
	require.Len(t, fired, 2)
	require.Equal(t, "before after", fmt.Sprintf("%s %s", fired[0].Body(), fired[1].Body()))
}
