package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/cmd/e2e/manual"
)

func TestExamplesPagePrintsWhatItSays(t *testing.T) {
	t.Parallel()
	program := strings.Join(manual.Page(t, "docs/examples.md").Blocks("go"), "")
	before, after, found := strings.Cut(program, "127.0.0.1:9876")
	require.True(t, found, "the program must be pointed at this test's daemon")
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "examples.go"), filepath.Join(dir, "examples")
	require.NoError(t, os.WriteFile(source, []byte(before+harness.Start(t).Namesrv+after), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	output, err = exec.CommandContext(ctx, binary).CombinedOutput()

	require.NoError(t, err, "%s", output)
	require.Equal(t, manual.Promised(program), string(output))
}
