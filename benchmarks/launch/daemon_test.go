package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func script(t *testing.T, body string) Options {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "daemon")
	require.NoError(t, os.WriteFile(binary, []byte("#!/bin/sh\n"+body), 0o700))
	return Options{Binary: binary, Store: "/store"}
}

func TestRestartKeepsPortsAndStore(t *testing.T) {
	t.Setenv("NAMESRV_ADDR", "127.0.0.1:1")
	d, err := Start(t.Context(), script(t, `trap 'exit 0' TERM
echo "$@" "[$NAMESRV_ADDR]"
echo '{"namesrv":"127.0.0.1:7001","broker":"127.0.0.1:7002"}' >&2
while :; do sleep 0.02; done`))
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:7002", d.Broker)
	require.Contains(t, d.Logs(), "serve --httpListenPort=0 --listenPort=0 --namesrvListenPort=0 --storePathRootDir=/store []")

	require.NoError(t, d.Restart(t.Context()))
	require.Contains(t, d.Logs(), "serve --httpListenPort=0 --listenPort=7002 --namesrvListenPort=7001 --storePathRootDir=/store")
	require.NoError(t, d.Stop())
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := Start(t.Context(), script(t, "echo port in use >&2; exit 3"))
	require.ErrorContains(t, err, "exit status 3\nport in use")
}
