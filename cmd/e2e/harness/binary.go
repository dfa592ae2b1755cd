package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Binary builds apogee, once in a run, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

// PlainBinary is [Binary] without the race detector, for a test that starts it hundreds of times.
func PlainBinary(t testing.TB) string {
	t.Helper()
	if os.Getenv(raceVariable) == "" {
		return Binary(t)
	}
	path, err := buildPlain()
	require.NoError(t, err)
	return path
}

var (
	build      = sync.OnceValues(func() (string, error) { return buildAs("apogee", os.Getenv(raceVariable) != "") })
	buildPlain = sync.OnceValues(func() (string, error) { return buildAs("plain/apogee", false) })
)

func buildAs(name string, race bool) (string, error) {
	scratch := os.Getenv(scratchVariable)
	if scratch == "" {
		return "", errors.New("TestMain must call harness.Main")
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	path := filepath.Join(scratch, name)
	return path, goCommand(race, "build", "-o", path, filepath.Join(root, "cmd", "apogee"))
}

// dependOnSources lists every source directory. The go command sees that, and so does not answer
// from its test cache after a change to the daemon, which the tests do not import.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "target") {
			return fs.SkipDir
		}
		return err
	})
}

func goCommand(race bool, verb string, args ...string) error {
	cmd := exec.Command("go", append([]string{verb, "-race=" + strconv.FormatBool(race)}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if race {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s\n%s", cmd, err.Error(), output)
	}
	return nil
}

// Result is what a command that has ended left behind.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Command is apogee with a home directory of its own and none of the caller's settings. It is killed when ctx ends.
func Command(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, Binary(t), args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "NAMESRV_ADDR=") || strings.HasPrefix(entry, "APOGEE_")
	}), "HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs a [Command], and waits for its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return RunWithInput(t, "", args...)
}

// RunWithInput is [Run] with a standard input.
func RunWithInput(t testing.TB, input string, args ...string) Result {
	t.Helper()
	Binary(t) // so that building it uses up no patience
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := Command(ctx, t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err := cmd.Run()
	require.True(t, cmd.ProcessState != nil && cmd.ProcessState.Exited(), "apogee %q did not end by itself: %v\n%s", args, err, &stderr)
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}
