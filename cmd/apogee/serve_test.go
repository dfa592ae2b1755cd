package main

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func clearSettingVariables(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "APOGEE_") || name == "NAMESRV_ADDR" {
			t.Setenv(name, "")
		}
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	clearSettingVariables(t)
	t.Setenv("APOGEE_BROKER_NAME", "from-variable")
	t.Setenv("APOGEE_LISTEN_PORT", "30911")
	t.Setenv("NAMESRV_ADDR", "127.0.0.3:9876")
	out, _, err := runCommand("broker", "-c", "testdata/broker.conf", "--listenPort", "40911", "--autoCreateTopicEnable", "-p")
	require.NoError(t, err)
	require.Subset(t, strings.Split(out, "\n"), []string{
		"listenPort=40911", "autoCreateTopicEnable=true", "brokerName=from-variable", "namesrvAddr=127.0.0.3:9876",
		"brokerClusterName=Orders", "mappedFileSizeCommitLog=104857600", "maxTopics=200000",
	})

	out, _, err = runCommand("broker", "-n", "127.0.0.4:1;127.0.0.5:2", "-m")
	require.NoError(t, err)
	require.Contains(t, out, "namesrvAddr=127.0.0.4:1;127.0.0.5:2\n")
	require.NotContains(t, out, "maxTopics")
}

func TestPrintedSettingsReadBackWithoutWarnings(t *testing.T) {
	clearSettingVariables(t)
	for command, line := range map[string]string{"serve": "namesrvAddr=", "namesrv": "listenPort=9876", "broker": "namesrvAddr=127.0.0.1:9876"} {
		printed, _, err := runCommand(command, "-p")
		require.NoError(t, err)
		require.Contains(t, strings.Split(printed, "\n"), line)
		file := filepath.Join(t.TempDir(), "printed.conf")
		require.NoError(t, os.WriteFile(file, []byte(printed), 0o600))
		again, warnings, err := runCommand(command, "-c", file, "-p")
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Equal(t, printed, again)
	}
}

func TestIgnoredSettingsAreReportedOnStandardError(t *testing.T) {
	clearSettingVariables(t)
	t.Setenv("APOGEE_LISTEN_PROT", "1")
	_, warnings, err := runCommand("serve", "-c", "testdata/broker.conf", "--sendMessageThreadPoolNums=4", "--logLevel=error", "-p")
	require.NoError(t, err)
	require.Regexp(t, "APOGEE_LISTEN_PROT: unknown key .* the nearest is listenPort", warnings)
	require.Equal(t, 1, strings.Count(warnings, "sendMessageThreadPoolNums"))
}

func TestMistakesOnTheCommandLineNameTheCure(t *testing.T) {
	clearSettingVariables(t)
	for args, want := range map[string]string{
		"--listenPrt=1":   "the nearest key is --listenPort",
		"--listen-port=x": "listenPort cannot be",
		"--enablePropertyFilter --aclEnable=true": "access control",
		"--allowAnonymous false":                  "--key=value",
		"broker.conf":                             "-c FILE",
		"-c testdata/absent.conf":                 "absent.conf: no such file",
		"--configFile=":                           "-c",
	} {
		_, _, err := runCommand(append([]string{"serve", "-p"}, strings.Fields(args)...)...)
		require.ErrorContains(t, err, want, args)
	}
}

func TestVariablesForSigningAreNoUnknownSettings(t *testing.T) {
	clearSettingVariables(t)
	for _, name := range []string{"APOGEE_USER", "APOGEE_PASSWORD", "APOGEE_TLS", "APOGEE_TLS_CA"} {
		t.Setenv(name, "1")
	}
	_, warnings, err := runCommand("serve", "-p")
	require.NoError(t, err)
	require.Empty(t, warnings)
}

func TestTakenPortIsExplained(t *testing.T) {
	clearSettingVariables(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	_, _, err = runCommand("namesrv", "--listenPort="+port, "--httpListenPort=off", "--storePathRootDir="+t.TempDir())
	require.ErrorContains(t, err, "another program has that port")
}
