package e2e

import (
	"encoding/json"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

func TestEphemeralDaemonPrintsItsAddressesAndCleansUp(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		realStore := t.TempDir()
		cmd := exec.CommandContext(t.Context(), harness.Binary(t), "serve", "--ephemeral")
		cmd.Env = []string{"TMPDIR=" + t.TempDir(), "APOGEE_STORE_PATH_ROOT_DIR=" + realStore}
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		var ready struct{ Namesrv, Broker, GRPC, HTTP, Store string }
		require.NoError(t, json.NewDecoder(stdout).Decode(&ready))

		broker := harness.Dial(t, ready.Broker)
		topic := broker.NewTopic(1)
		broker.Send(topic, "hello")
		require.Equal(t, []string{"hello"}, harness.Bodies(broker.ReadQueue(topic, 0)))
		require.Equal(t, ready.Broker, harness.Dial(t, ready.Namesrv).Route(topic).Master("broker-a"))
		require.NotContains(t, []string{ready.GRPC, ready.HTTP}, "")
		require.DirExists(t, ready.Store)

		require.NoError(t, cmd.Process.Signal(signal))
		require.NoError(t, cmd.Wait())
		require.NoDirExists(t, ready.Store)
		require.DirExists(t, realStore)
	}
}
