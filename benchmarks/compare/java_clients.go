//go:build linux

package main

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const javaClientsRelease = "java-clients"

var (
	//go:embed clients.pom.xml
	javaClientsPOM []byte
	//go:embed TimedClients.java
	javaClientsSource []byte
)

// javaClients is a JVM that reads a job from each line, and answers each with a line.
type javaClients struct {
	cmd      *exec.Cmd
	jobs     io.Writer
	outcomes *bufio.Scanner
}

func (o *options) startJavaClients(ctx context.Context, s *server) (*javaClients, error) {
	source := filepath.Join(s.dir, "TimedClients.java")
	java := exec.CommandContext(ctx, "java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Duser.home="+filepath.Join(s.dir, "clients"),
		"--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow", // or the JVM warns about Netty
		"-cp", o.classPath(javaClientsRelease), source, s.nameServer, s.grpc)
	java.Stderr, java.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	jobs, inErr := java.StdinPipe()
	outcomes, outErr := java.StdoutPipe()
	if err := errors.Join(inErr, outErr, os.WriteFile(source, javaClientsSource, 0o600)); err != nil {
		return nil, err
	}
	return &javaClients{java, jobs, bufio.NewScanner(outcomes)}, java.Start()
}

func (c *javaClients) kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended already
	_ = c.cmd.Wait()
}

func (c *javaClients) do(_ context.Context, j job) (saw outcome, err error) {
	if err := json.NewEncoder(c.jobs).Encode(j); err != nil {
		return saw, err
	}
	for c.outcomes.Scan() { // the clients' loggers print there too
		if line, is := strings.CutPrefix(c.outcomes.Text(), "outcome "); is {
			_, err := fmt.Sscan(line, &saw.Count, &saw.Refused, &saw.Seconds, &saw.P99Millis)
			return saw, err
		}
		if line, is := strings.CutPrefix(c.outcomes.Text(), "failure "); is {
			return saw, errors.New(line)
		}
	}
	return saw, errors.New("the JVM of the clients has ended")
}
