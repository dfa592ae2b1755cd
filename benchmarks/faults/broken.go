//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module = "github.com/apogee-mq/apogee"
	// inSyncRule is the line that holds a master back until a member of the in-sync set has a batch.
	inSyncRule = "safe = min(safe, s.named(node).end)"
)

// buildBroken builds this command from source, less the in-sync rule. The daemon has no switch that could do that.
func buildBroken(ctx context.Context, dir string) (binary string, err error) {
	found, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", module+"/cluster/replication").Output()
	if err != nil {
		return "", fmt.Errorf("finding the source; run this inside the repository: %w", err)
	}
	original := filepath.Join(strings.TrimSpace(string(found)), "insync.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(source, []byte(inSyncRule)) {
		return "", fmt.Errorf("%s no longer holds the line %q", original, inSyncRule)
	}
	binary = filepath.Join(dir, "broken")
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{original: binary + ".go"}})
	if err = errors.Join(err, os.WriteFile(binary+".json", overlay, 0o600),
		os.WriteFile(binary+".go", bytes.Replace(source, []byte(inSyncRule), nil, 1), 0o600)); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-overlay", binary+".json", "-o", binary, module+"/benchmarks/faults")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building without the in-sync rule: %w\n%s", err, output)
	}
	return binary, nil
}
