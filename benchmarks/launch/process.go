// Package launch runs servers as child processes, for benchmarks and end-to-end tests.
//
// A [Process] is any child; a [Daemon] is an Apogee binary that is ready to serve. On Linux a child
// is killed when its parent dies.
package launch

import (
	"bytes"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	stopTimeout = 20 * time.Second
	maxLogBytes = 8 << 20
)

// Process is a child whose output is kept. Its methods are safe for concurrent use.
type Process struct {
	cmd     *exec.Cmd
	output  output
	exited  chan struct{}
	exitErr error
}

// Run starts cmd and takes over its standard output and error.
func Run(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{}), output: output{grew: make(chan struct{}, 1)}}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// PID is the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the child has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Logs returns what the child has written, or the last few MiB of it.
func (p *Process) Logs() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

// Stop sends SIGTERM and waits. It fails unless the child exits with status 0, and kills one that lingers.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if the child has ended already
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.cmd.Path, stopTimeout)
	}
}

// Kill is kill -9, and waits for the end. It does nothing to a child that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the child has ended already
	<-p.exited
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{}
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(b)
	o.text.Next(max(0, o.text.Len()-maxLogBytes))
	select {
	case o.grew <- struct{}{}:
	default:
	}
	return len(b), nil
}
