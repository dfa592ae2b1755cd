package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
)

// The harness starts its own executable as the daemon, so these tests need the real one.
func TestBench(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "apogee")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	stores := t.TempDir()
	t.Setenv("TMPDIR", stores)
	requireNoStore := func(t *testing.T) {
		left, err := os.ReadDir(stores)
		require.NoError(t, err)
		require.Empty(t, left)
	}
	bench := func(t *testing.T, args ...string) (results []load.Result, err error) {
		output, err := exec.Command(binary, append([]string{"bench", "--json"}, args...)...).Output()
		require.NoError(t, json.Unmarshal(output, &results), "%v", err)
		requireNoStore(t)
		return results, err
	}

	t.Run("runs three scenarios on daemons of its own", func(t *testing.T) {
		results, err := bench(t, "--count=1000")
		require.NoError(t, err, "%+v", results)
		require.Len(t, results, 3)
		for _, result := range results {
			require.Equal(t, &load.Audit{Expected: 1000}, result.Audit)
		}
	})

	t.Run("loses nothing under chaos", func(t *testing.T) {
		results, err := bench(t, "latency", "--chaos", "--duration=2s", "--rate=1000")
		require.NoError(t, err, "%+v %v", results, results[0].Audit)
		require.Positive(t, results[0].Chaos.Restarts)
	})

	t.Run("exits with an error when a scenario fails", func(t *testing.T) {
		results, err := bench(t, "send", "--size=4096", "--set=maxMessageSize=2048")
		require.Error(t, err)
		require.Equal(t, load.Failed, results[0].Status)
		require.Contains(t, results[0].Error, "status 13")
	})

	t.Run("deletes its store when stopped", func(t *testing.T) {
		process, err := launch.Run(exec.Command(binary, "bench", "latency", "--duration=1m", "--rate=10"))
		require.NoError(t, err)
		defer process.Kill()
		require.Eventually(t, func() bool {
			files, _ := filepath.Glob(filepath.Join(stores, "*", "*"))
			return len(files) > 0
		}, time.Minute, 10*time.Millisecond)
		require.EqualError(t, process.Stop(), "exit status 1")
		requireNoStore(t)
	})
}
