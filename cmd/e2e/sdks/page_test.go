//go:build sdks

package sdks

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/cmd/e2e/manual"
)

// project is a directory in which one section of the examples page has been followed.
type project struct {
	dir          string
	source       string // the file name of the program
	program, run string
}

// newProject installs the SDK as the section says. Its blocks are the installation, the program and the command.
func newProject(t *testing.T, heading, language string) project {
	t.Helper()
	section := manual.Page(t, "docs/grpc-examples.md").Section(heading)
	commands, programs := section.Blocks("sh"), section.Blocks(language)
	require.True(t, len(commands) == 2 && len(programs) == 1, "code blocks under %s", heading)

	p := project{dir: t.TempDir(), program: programs[0], run: commands[1]}
	words := strings.Fields(p.run)
	p.source = words[len(words)-1]
	p.shell(t, commands[0], "PIP_COMPILE=0") // most of the files are never imported
	return p
}

// shell returns what the commands printed on standard output.
func (p project) shell(t *testing.T, commands string, env ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", "-ec", commands)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.dir, &stdout, &stderr, time.Second
	// Short runs start sooner without the optimizing compiler.
	cmd.Env = append(append(os.Environ(), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"), env...)
	require.NoError(t, cmd.Run(), "%s\n%s%s", commands, &stdout, &stderr)
	return stdout.String()
}

// client runs one command as the shell's own process, and keeps the SDK's logs out of the user's home.
func (p project) client(t *testing.T, command string, env ...string) string {
	t.Helper()
	return p.shell(t, "exec "+command, append(env, "HOME="+p.dir, "JDK_JAVA_OPTIONS=-Duser.home="+p.dir)...)
}

func (p project) write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

// runExample needs the program to print what its comments say, on a new daemon with default settings.
func (p project) runExample(t *testing.T) {
	t.Helper()
	before, after, found := strings.Cut(p.program, "127.0.0.1:8081")
	require.True(t, found, "the program must be pointed at this test's daemon")
	p.write(t, p.source, before+harness.StartWith(t, nil).GRPC+after)
	want := manual.Promised(p.program)
	require.NotEmpty(t, want, "the program must say what it prints")
	require.Equal(t, want, p.client(t, p.run))
}
