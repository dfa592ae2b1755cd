// Package daemontest runs a daemon inside a test, on a disk that can lose power and fail.
package daemontest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/ephemeral"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

// Patience bounds every wait.
const Patience = 12 * time.Second

// Rig is a name server and a broker on free loopback ports, which change with each start.
// Any goroutine may make requests; the rest belongs to the test's own.
type Rig struct {
	Daemon *daemon.Daemon
	Disk   *faultdisk.Disk // replaced by each power loss
	Config settings.Config // read at each start
	Log    zerolog.Logger  // likewise; silent unless changed

	t    testing.TB
	conn atomic.Pointer[client.Conn]
}

// Start runs a daemon with small segments and frequent checkpoints until the test ends.
// The seed decides what a power loss leaves.
func Start(t testing.TB, seed uint64, changes ...func(*settings.Config)) *Rig {
	t.Helper()
	config, _, err := ephemeral.Config(t.TempDir(), nil, nil)
	require.NoError(t, err)
	r := &Rig{t: t, Disk: faultdisk.New(seed), Config: config, Log: zerolog.Nop()}
	r.Config.MappedFileSizeCommitLog, r.Config.EnableFaultInjection = 64<<10, true
	r.Config.IdleTimeout = time.Hour // a parallel test may wait long for its turn
	for _, change := range changes {
		change(&r.Config)
	}
	require.NoError(t, r.Disk.MakeDir(r.Config.StorePathRootDir))
	t.Cleanup(r.kill)
	r.start()
	return r
}

func (r *Rig) start() {
	r.t.Helper()
	d, err := daemon.Start(r.Config, daemon.Combined, r.Log, daemon.WithStore(func(o *storage.Options) {
		o.FS, o.CheckpointBytes = r.Disk, 24<<10
	}))
	require.NoError(r.t, err)
	r.Daemon = d
	r.conn.Store(r.Dial())
}

// Dial opens another connection to the broker.
func (r *Rig) Dial() *client.Conn {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := client.Dial(ctx, r.Daemon.BrokerAddr().String())
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

func (r *Rig) kill() {
	r.Disk.CutPower()
	if r.Daemon != nil {
		_ = r.Daemon.Close() // it cannot save anything
	}
}

// PowerLoss cuts the power, unless a fault already has, and starts again on what survived.
func (r *Rig) PowerLoss() {
	r.t.Helper()
	r.kill()
	r.Disk = r.Disk.Reboot()
	r.start()
}

// Restart stops cleanly and starts again.
func (r *Rig) Restart() {
	r.t.Helper()
	require.NoError(r.t, r.Daemon.Close())
	r.start()
}

// Await calls done, on the test's goroutine, until it returns true.
func (r *Rig) Await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(2 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "waited %s for %s", Patience, what)
	}
}
