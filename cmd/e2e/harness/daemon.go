package harness

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

// Patience bounds every wait. It allows for a busy machine, yet ends before the clients' 15 to 30 s
// timers could do what the broker should have done at once.
const Patience = 12 * time.Second

// Settings are configuration keys and their values.
type Settings = map[string]string

// Daemon is a running Apogee that belongs to one test.
type Daemon struct {
	*launch.Daemon
	t      testing.TB
	killed bool
}

// Start runs `apogee serve` with default settings, for a test that uses only its ports.
func Start(t testing.TB) *Daemon {
	t.Helper()
	if namesrv := os.Getenv(outsideVariable); namesrv != "" {
		return outside(t, namesrv)
	}
	return StartWith(t, nil)
}

// StartWith runs `apogee serve`, for a test that chooses settings or ends the process.
func StartWith(t testing.TB, settings Settings) *Daemon {
	t.Helper()
	return StartCommand(t, "serve", settings)
}

// StartCommand runs serve, namesrv or broker on free ports and an empty store. The test fails unless
// the daemon lives to its end and then stops cleanly.
func StartCommand(t testing.TB, command string, settings Settings) *Daemon {
	t.Helper()
	if os.Getenv(outsideVariable) != "" {
		t.Skip("needs a daemon of its own")
	}
	all := Settings{"mappedFileSizeCommitLog": "33554432"} // segments are allocated ahead, and many daemons run at once
	if settings["listenPort"] == "" {
		maps.Copy(all, reservePorts(t, command))
	}
	maps.Copy(all, settings)
	process, err := launch.Start(t.Context(), launch.Options{Binary: Binary(t), Command: command, Store: t.TempDir(), Settings: all})
	require.NoError(t, err)
	d := &Daemon{Daemon: process, t: t}
	t.Cleanup(func() {
		if !d.killed {
			assert.NoError(t, d.Daemon.Stop(), "stopping the daemon")
		}
		d.reviewLogs()
	})
	return d
}

// reservePorts gives a daemon ports that it still finds free after a restart.
func reservePorts(t testing.TB, command string) Settings {
	first := porttest.Reserve(t)
	ports := Settings{"httpListenPort": fmt.Sprint(first)}
	if command != "broker" {
		ports["namesrvListenPort"] = fmt.Sprint(first + 1)
	}
	if command != "namesrv" {
		ports["grpcServerPort"] = fmt.Sprint(first + 2)
		ports["listenPort"] = fmt.Sprint(first + 6) // with the VIP port two below, and replication one above
	}
	return ports
}

func outside(t testing.TB, namesrv string) *Daemon {
	t.Helper()
	address, err := netip.ParseAddrPort(namesrv)
	require.True(t, err == nil && address.Addr().IsLoopback(), "%s must be a loopback ip:port, not %q", outsideVariable, namesrv)
	cluster := client.NewCluster([]string{namesrv})
	defer cluster.Close()
	info, err := cluster.Info(t.Context())
	require.NoError(t, err)
	require.Len(t, info.Brokers, 1, "brokers of the outside cluster")
	d := &Daemon{Daemon: &launch.Daemon{Namesrv: namesrv}, t: t}
	for _, broker := range info.Brokers {
		d.Broker = broker.Addrs[0]
	}
	return d
}

// Stop sends SIGTERM and requires a clean exit.
func (d *Daemon) Stop() {
	d.t.Helper()
	require.NoError(d.t, d.Daemon.Stop(), "stopping the daemon")
}

// Kill is kill -9.
func (d *Daemon) Kill() {
	d.killed = true
	d.Daemon.Kill()
}

// Restart starts the daemon again on the same ports and store, after kill -9 if it still runs.
func (d *Daemon) Restart() {
	d.t.Helper()
	d.Kill()
	d.reviewLogs()
	require.NoError(d.t, d.Daemon.Restart(d.t.Context()))
	d.killed = false
}

func (d *Daemon) reviewLogs() {
	const shownBytes = 6 << 10
	logs := d.Logs()
	if at := strings.Index(logs, "WARNING: DATA RACE"); at >= 0 {
		d.t.Errorf("the daemon has a data race:\n%.*s", shownBytes, logs[at:])
	} else if d.t.Failed() {
		d.t.Logf("the end of the daemon's log:\n%s", logs[max(0, len(logs)-shownBytes):])
	}
}

// VIP is the broker's second address.
func (d *Daemon) VIP() string {
	broker := netip.MustParseAddrPort(d.Broker)
	return netip.AddrPortFrom(broker.Addr(), broker.Port()-2).String()
}

var (
	names     atomic.Int64
	notInName = regexp.MustCompile(`\W+`)
)

// Name returns a name for a topic, group or client that nothing else has.
func Name(t testing.TB) string {
	return fmt.Sprintf("%.40s-%d-%d", notInName.ReplaceAllString(t.Name(), "_"), os.Getpid(), names.Add(1))
}

// Await calls done, on the test's goroutine, until it returns true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited %s for %s", Patience, what)
	}
}
