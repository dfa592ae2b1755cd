// Package harness holds the fixtures of the end-to-end tests: the built binary, a daemon for each
// test, RocketMQ's Go client, and raw requests. Fixtures clean up when their test ends.
//
// With E2E_NAMESRV set to a loopback host:port, [Start] hands out that cluster instead, to compare
// with another broker, and tests that need a process of their own are skipped.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const (
	scratchVariable = "E2E_SCRATCH"
	raceVariable    = "E2E_RACE"
	outsideVariable = "E2E_NAMESRV"
)

// Main is the body of TestMain. It runs the tests in a child process, for two reasons. The Go client
// reads its log level and offset directory before main starts. And it has data races of its own, so
// under -race the detector goes into the daemon and the tests are built again without it.
func Main(m *testing.M) int {
	if os.Getenv(scratchVariable) != "" {
		return m.Run()
	}
	err := runInChild()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func runInChild() error {
	scratch, err := os.MkdirTemp("", "apogee-e2e-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	// The tests mostly wait on clients' timers, so more run at once than there are cores.
	program, args := os.Args[0], append([]string{"-test.parallel=8"}, os.Args[1:]...)
	env := append([]string{"ROCKETMQ_GO_LOG_LEVEL=fatal"}, os.Environ()...)
	env = append(env, scratchVariable+"="+scratch, "rocketmq.client.localOffsetStoreDir="+scratch)
	if buildSetting("-race") == "true" {
		program = filepath.Join(scratch, "tests")
		if err := goCommand(false, "test", "-c", "-vet=off", "-tags="+buildSetting("-tags"), "-o", program, "."); err != nil {
			return err
		}
		env = append(env, raceVariable+"=true", "GORACE=atexit_sleep_ms=0")
		args = slices.DeleteFunc(args, func(arg string) bool { // the new build has no coverage
			return strings.HasPrefix(arg, "-test.gocoverdir") || strings.HasPrefix(arg, "-test.coverprofile")
		})
	}
	child := exec.Command(program, args...)
	child.Env, child.Stdout, child.Stderr = env, os.Stdout, os.Stderr
	return child.Run()
}

func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == key {
				return setting.Value
			}
		}
	}
	return ""
}
