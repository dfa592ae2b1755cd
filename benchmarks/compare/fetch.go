//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed parent.pom.xml
var parentPOM []byte

// homeOf is where a release of another server is kept between runs.
func (o *options) homeOf(release string) string { return filepath.Join(o.cache, release) }

func (o *options) classPath(release string) string {
	return filepath.Join(o.homeOf(release), "lib", "*")
}

// fetchJars fills the cache. The jars get their final name only once they are all there.
func (o *options) fetchJars(ctx context.Context, release string, pom []byte) error {
	if _, err := exec.LookPath("java"); err != nil {
		return fmt.Errorf("running %s needs Java: %w", release, err)
	}
	home := o.homeOf(release)
	jars, partial, project := filepath.Join(home, "lib"), filepath.Join(home, "lib.partial"), filepath.Join(home, "pom.xml")
	fetched, _ := os.ReadFile(project) // absent at first
	if _, err := os.Stat(jars); err == nil && bytes.Equal(fetched, pom) {
		return nil
	}
	progress("fetching %s into %s", release, home)
	if err := errors.Join(os.RemoveAll(jars), os.RemoveAll(partial), os.MkdirAll(home, 0o755),
		os.WriteFile(filepath.Join(home, "parent.pom.xml"), parentPOM, 0o644), os.WriteFile(project, pom, 0o644)); err != nil {
		return err
	}
	if _, err := runTool(ctx, nil, "mvn", "--batch-mode", "--quiet", "--file", project, "enforcer:enforce", "dependency:copy-dependencies", "-DoutputDirectory="+partial); err != nil {
		return err
	}
	return os.Rename(partial, jars)
}

// runTool runs a program to its end, with more of an environment, and returns what it printed.
func runTool(ctx context.Context, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return string(output), nil
}

func writeProperties(path string, settings map[string]string) error {
	var lines []byte
	for key, value := range settings {
		lines = fmt.Appendf(lines, "%s=%s\n", key, value)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, lines, 0o600))
}
