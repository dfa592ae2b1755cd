package daemon_test

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/porttest"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func startMaster(t *testing.T, role string, changes ...func(*settings.Config)) *daemontest.Rig {
	t.Parallel()
	master := daemontest.Start(t, 1, append(changes, func(c *settings.Config) { c.BrokerRole, c.HAListenPort = role, porttest.Reserve(t) })...)
	master.NewTopic("t", 1)
	return master
}

func startSlave(t *testing.T, master *daemontest.Rig, id int) *daemontest.Rig {
	slave := daemontest.Start(t, 2, func(c *settings.Config) {
		c.BrokerRole, c.BrokerID, c.HAMasterAddress = settings.Slave, id, master.Daemon.ReplicaAddr().String()
	})
	awaitSlaves(t, master, id)
	return slave
}

func awaitSlaves(t *testing.T, master *daemontest.Rig, n int) {
	master.Await("the slaves", func() bool {
		var status struct{ HAConnectionInfo []struct{ Diff int64 } }
		require.NoError(t, remoting.DecodeBody(master.Do(daemontest.Request(907)).Body, &status))
		for _, slave := range status.HAConnectionInfo {
			if slave.Diff > 0 {
				return false
			}
		}
		return len(status.HAConnectionInfo) == n
	})
}

func sendExpecting(t *testing.T, to *daemontest.Rig, body string, status int32) {
	t.Helper()
	response := to.Ask(daemontest.SendRequest("t", 0, body))
	require.Equal(t, status, response.Code, "%s: %v", body, response.Err())
	for _, field := range []string{"msgId", "queueId", "queueOffset"} {
		require.NotEmpty(t, response.Fields.Get(field), field)
	}
}

func awaitBodies(rig *daemontest.Rig, want ...string) {
	rig.Await(strings.Join(want, ", "), func() bool {
		if rig.Ask(daemontest.Request(remoting.GetMaxOffset, "topic", "t", "queueId", 0)).Fields.Map()["offset"] == "0" {
			return false
		}
		var bodies []string
		for _, message := range rig.ReadQueue("t", 0) {
			bodies = append(bodies, string(message.Body()))
		}
		return strings.Join(bodies, "|") == strings.Join(want, "|")
	})
}

func holdLogSyncs(t *testing.T, rig *daemontest.Rig) (release func()) {
	released := make(chan struct{})
	rig.Disk.Intercept(func(op faultdisk.Op) error {
		if faultdisk.On(faultdisk.Sync, "commitlog")(op) {
			<-released
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

// logLines is a log that a test may search while it is written.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logLines) has(text string) func() bool {
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return strings.Contains(l.text.String(), text)
	}
}

func TestSendStatusesSayWhichCopyIsMissing(t *testing.T) {
	master := startMaster(t, settings.SyncMaster, func(c *settings.Config) { c.SlaveTimeout, c.SyncFlushTimeout = 2*time.Second, 3*time.Second })
	sendExpecting(t, master, "alone", remoting.SlaveNotAvailable)
	slave := startSlave(t, master, 1)
	sendExpecting(t, master, "safe", remoting.Success)
	release := holdLogSyncs(t, slave)
	sendExpecting(t, master, "slow slave", remoting.FlushSlaveTimeout)
	release()
	awaitSlaves(t, master, 1)
	release = holdLogSyncs(t, master)
	sendExpecting(t, master, "slow disk", remoting.FlushDiskTimeout)
	sendExpecting(t, master, "behind it", remoting.FlushDiskTimeout)
	release()
	for _, rig := range []*daemontest.Rig{master, slave} {
		awaitBodies(rig, "alone", "safe", "slow slave", "slow disk", "behind it")
	}
	require.ErrorContains(t, slave.Ask(daemontest.SendRequest("t", 0, "refused")).Err(), "slave")
}

func TestMasterWaitsForAsManyCopiesAsItIsTold(t *testing.T) {
	master := startMaster(t, settings.SyncMaster, func(c *settings.Config) { c.TotalReplicas, c.InSyncReplicas = 3, 3 })
	startSlave(t, master, 1)
	sendExpecting(t, master, "two copies", remoting.SlaveNotAvailable)
	startSlave(t, master, 2)
	sendExpecting(t, master, "three copies", remoting.Success)
}

func TestAsyncMasterDoesNotWait(t *testing.T) {
	master := startMaster(t, settings.AsyncMaster)
	sendExpecting(t, master, "alone", remoting.Success)
	slave := startSlave(t, master, 1)
	release := holdLogSyncs(t, slave)
	sendExpecting(t, master, "slow slave", remoting.Success)
	release()
	awaitBodies(slave, "alone", "slow slave")
	master.Restart()
	slave.Restart()
	sendExpecting(t, master, "restarted", remoting.Success)
	awaitBodies(slave, "alone", "slow slave", "restarted")
}

func TestSlaveAloneServesAllThatWasAcknowledgedThroughItsOwnPowerLoss(t *testing.T) {
	master := startMaster(t, settings.SyncMaster)
	slave := startSlave(t, master, 1)
	sendExpecting(t, master, "one", remoting.Success)
	sendExpecting(t, master, "two", remoting.Success)
	master.Disk.CutPower()
	_ = master.Daemon.Close()
	awaitBodies(slave, "one", "two")
	slave.PowerLoss()
	awaitBodies(slave, "one", "two")
}

func TestSlaveDropsWhatItsMasterLostBeforeSyncing(t *testing.T) {
	master := startMaster(t, settings.SyncMaster)
	slave := startSlave(t, master, 1)
	sendExpecting(t, master, "kept", remoting.Success)
	awaitBodies(slave, "kept")
	release := holdLogSyncs(t, master)
	go func() { _, _ = master.Call(daemontest.SendRequest("t", 0, strings.Repeat("lost", 10<<10))) }()
	slave.Await("the unsynced message", func() bool {
		var status struct{ HAClientRuntimeInfo struct{ MaxOffset int64 } }
		require.NoError(t, remoting.DecodeBody(slave.Do(daemontest.Request(907)).Body, &status))
		return status.HAClientRuntimeInfo.MaxOffset > 40<<10
	})
	require.Len(t, slave.ReadQueue("t", 0), 1, "it is not committed")
	master.Disk.KeepOnlySynced()
	master.Disk.CutPower()
	release()
	master.PowerLoss()
	awaitSlaves(t, master, 1)
	sendExpecting(t, master, "new", remoting.Success)
	awaitBodies(slave, "kept", "new")
	slave.PowerLoss()
	awaitBodies(slave, "kept", "new")
}

func TestSlaveOfAnotherLogIsRefusedAndKeepsItsMessages(t *testing.T) {
	master := startMaster(t, settings.SyncMaster)
	other := daemontest.Start(t, 3)
	other.NewTopic("t", 1)
	sendExpecting(t, other, "its own", remoting.Success)
	require.False(t, other.Daemon.ReplicaAddr().IsValid(), "a single broker opens no port for replicas")

	var log logLines
	other.Log = zerolog.New(&log)
	other.Config.BrokerRole, other.Config.BrokerID, other.Config.HAMasterAddress = settings.Slave, 1, master.Daemon.ReplicaAddr().String()
	other.Restart()
	other.Await("the cause", log.has("holds a different one"))
	awaitBodies(other, "its own")
	sendExpecting(t, master, "alone", remoting.SlaveNotAvailable)
}

func TestSlaveKeepsWhatAMasterFromABackupLacks(t *testing.T) {
	master := startMaster(t, settings.SyncMaster)
	slave := startSlave(t, master, 1)
	sendExpecting(t, master, "backed up", remoting.Success)
	original := master.Disk
	master.PowerLoss()
	backup := original.Reboot()
	awaitSlaves(t, master, 1)
	sendExpecting(t, master, "only here", remoting.Success)
	sendExpecting(t, master, "and this", remoting.Success)

	var log logLines
	slave.Log = zerolog.New(&log)
	slave.Restart()
	require.NoError(t, master.Daemon.Close())
	master.Disk = backup
	master.Restart()
	slave.Await("the refusal", log.has("nothing was changed"))
	awaitBodies(slave, "backed up", "only here", "and this")
}

func TestReplicaSettingsThatCannotWorkAreRefused(t *testing.T) {
	short := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(short, []byte("short\n"), 0o600))
	for cause, change := range map[string]func(*settings.Config){
		"needs a brokerId":        func(c *settings.Config) { c.BrokerRole = settings.Slave },
		"add brokerRole=SLAVE":    func(c *settings.Config) { c.BrokerID = 1 },
		"more than totalReplicas": func(c *settings.Config) { c.TotalReplicas, c.InSyncReplicas = 2, 3 },
		"fewer than 16":           func(c *settings.Config) { c.BrokerRole, c.ClusterSecretFile = settings.SyncMaster, short },
	} {
		cfg := settings.DefaultIn(t.TempDir())
		cfg.ListenPort = 0
		change(&cfg)
		_, err := daemon.Start(cfg, daemon.BrokerOnly, zerolog.Nop())
		require.ErrorContains(t, err, cause)
	}
	exposed := settings.Config{BindAddress: netip.IPv4Unspecified()}
	_, err := exposed.ClusterSecret()
	require.ErrorIs(t, err, settings.ErrNoClusterSecret)
}

func TestSecretThatOthersCanReadIsWarnedOf(t *testing.T) {
	for mode, warned := range map[os.FileMode]bool{0o600: false, 0o644: true} {
		cfg := settings.DefaultIn(t.TempDir())
		cfg.ListenPort, cfg.BrokerRole, cfg.ClusterSecretFile = 0, settings.SyncMaster, filepath.Join(t.TempDir(), "secret")
		require.NoError(t, errors.Join(os.WriteFile(cfg.ClusterSecretFile, []byte("sixteen characters"), mode), os.Chmod(cfg.ClusterSecretFile, mode)))
		var log strings.Builder
		d, err := daemon.Start(cfg, daemon.BrokerOnly, zerolog.New(zerolog.SyncWriter(&log)))
		require.NoError(t, err)
		require.NoError(t, d.Close())
		require.Equal(t, warned, strings.Contains(log.String(), "can read clusterSecretFile"), log.String())
	}
}
