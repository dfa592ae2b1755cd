package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

func TestBackupOfARunningBrokerStartsAsItIs(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "64KiB"})
	conn := harness.Dial(t, d.Broker)
	topic, group := conn.NewTopic(harness.LoadQueues), conn.NewGroup()
	before, during := harness.NewLoad(t, topic), harness.NewLoad(t, conn.NewTopic(harness.LoadQueues))
	during.Start(conn)
	before.Start(conn)
	before.AwaitMore(300)
	require.NoError(t, before.Stop())
	conn.Commit(group, topic, 7)

	copied := filepath.Join(t.TempDir(), "copy")
	backup := harness.Run(t, "store", "backup", d.Options.Store, copied)
	require.Zero(t, backup.Status, backup.Stderr)
	require.NoError(t, during.Stop())
	d.Stop()

	require.NoError(t, os.RemoveAll(d.Options.Store))
	require.NoError(t, os.Rename(copied, d.Options.Store))
	d.Restart()
	conn = harness.Dial(t, d.Broker)
	before.Verify(conn)
	require.EqualValues(t, 7, conn.Committed(group, topic))
}
