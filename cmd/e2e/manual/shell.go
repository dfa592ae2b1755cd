package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

// patience only ends a command that hangs. It allows for one that compiles Apogee on a busy machine.
const patience = 4 * time.Minute

// functions are for a walk's own steps.
const functions = `
await() { # a command to succeed
	local deadline=$((SECONDS + 60))
	until eval "$1" >$scratch/awaited 2>&1; do
		if ((SECONDS > deadline)); then echo "waited in vain for: $1"; cat $scratch/awaited; return 1; fi
		sleep 0.05
	done
}
set -m    # each job is a process group, as at a terminal
stop() { # every daemon, as Ctrl-C does
	local job
	for job in $(jobs -p); do kill -INT -- -$job || return; done
	wait
}
`

// shell is a bash that keeps its directory, variables and jobs from one command to the next.
type shell struct {
	t        *testing.T
	process  *exec.Cmd
	input    io.Writer
	statuses *bufio.Scanner
	scratch  string
	count    int
}

// isolated are the arguments of unshare. When the shell ends, the kernel ends all that it has started.
var isolated = []string{"--user", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"}

func newShell(t *testing.T) *shell {
	t.Helper()
	if output, err := exec.Command("unshare", append(isolated, "ip", "link", "set", "lo", "up")...).CombinedOutput(); err != nil {
		lack := fmt.Sprintf("needs Linux with user namespaces, unshare and ip: %v %s", err, output)
		require.Empty(t, os.Getenv("CI"), lack)
		t.Skip(lack)
	}
	s := &shell{t: t, scratch: t.TempDir(), process: exec.Command("unshare", append(isolated, "bash")...)}
	home := t.TempDir()
	s.process.Dir = home
	s.process.Env = []string{
		"HOME=" + home, "TMPDIR=" + s.scratch, "scratch=" + s.scratch, "clone=" + Clone(t),
		"PATH=" + filepath.Dir(harness.PlainBinary(t)) + ":" + os.Getenv("PATH"),
	}
	input, err := s.process.StdinPipe()
	require.NoError(t, err)
	statuses, err := s.process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.process.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = s.process.Wait() // run has reported any failure
	})
	s.input, s.statuses = input, bufio.NewScanner(statuses)
	s.run(functions + "ip link set lo up")
	return s
}

// run requires a command to succeed, and returns the file that has its output.
func (s *shell) run(command string) (output string) {
	s.t.Helper()
	s.count++
	output = filepath.Join(s.scratch, fmt.Sprint("output-", s.count))
	hung := time.AfterFunc(patience, func() { _ = s.process.Process.Kill() })
	defer hung.Stop()
	_, err := fmt.Fprintf(s.input, "{ eval %s; } >%s 2>&1 </dev/null; echo $?\n", quote(command), quote(output))
	require.NoError(s.t, err)
	if !s.statuses.Scan() || s.statuses.Text() != "0" {
		s.t.Fatalf("%s\nended with status %q:\n%s", command, s.statuses.Text(), s.read(output))
	}
	return output
}

func (s *shell) read(output string) string {
	s.t.Helper()
	text, err := os.ReadFile(output)
	require.NoError(s.t, err)
	return string(text)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
