package faultdisk

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrPowerOff is what every operation gets once the power is cut. Injecting it cuts the power.
var ErrPowerOff = errors.New("the power is off")

// Kind is a kind of operation.
type Kind string

// The kinds of operation.
const (
	Create  Kind = "create"
	Open    Kind = "open"
	List    Kind = "list"
	MakeDir Kind = "mkdir"
	Rename  Kind = "rename"
	Remove  Kind = "remove"
	SyncDir Kind = "syncdir"
	Read    Kind = "read"
	Write   Kind = "write"
	Sync    Kind = "sync"
	Resize  Kind = "resize"
	Map     Kind = "map"
)

// Op is an operation that is about to run.
type Op struct {
	Kind Kind
	Path string
}

// Changes tells whether the operation writes to the disk.
func (op Op) Changes() bool { return !slices.Contains([]Kind{Open, List, Read, Map}, op.Kind) }

// On matches the operations of one kind whose path has a part, such as "commitlog".
func On(kind Kind, pathPart string) func(Op) bool {
	return func(op Op) bool { return op.Kind == kind && strings.Contains(op.Path, pathPart) }
}

// Intercept replaces the function that runs, on the caller's goroutine, before each operation. It may block.
// Its error fails the operation; a write that fails may be partly done. nil ends all faults.
func (d *Disk) Intercept(before func(Op) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = before
}

// FailAt intercepts the nth operation from now that matches, counting from 1, and fails it once.
// The result tells whether that has happened.
func (d *Disk) FailAt(n int, matches func(Op) bool, err error) (happened func() bool) {
	var seen atomic.Int64
	d.Intercept(func(op Op) error {
		if matches(op) && seen.Add(1) == int64(n) {
			return err
		}
		return nil
	})
	return func() bool { return seen.Load() >= int64(n) }
}

// Stall holds up every operation until resume is called or the power is cut.
func (d *Disk) Stall() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stalled == nil && !d.off {
		d.stalled = make(chan struct{})
	}
	return sync.OnceFunc(d.resume)
}

func (d *Disk) resume() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stalled != nil {
		close(d.stalled)
		d.stalled = nil
	}
}

// IgnoreSyncs makes every later sync succeed and do nothing, to show that a test would notice a missing one.
func (d *Disk) IgnoreSyncs() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ignoreSyncs = true
}

// CutPower fails every later operation.
func (d *Disk) CutPower() {
	d.mu.Lock()
	d.off = true
	d.mu.Unlock()
	d.resume()
}

func (d *Disk) do(op Op, run func() error) error { return d.doOrSpoil(op, run, func() {}) }

// doOrSpoil calls run under the lock, or spoil if a fault is injected.
func (d *Disk) doOrSpoil(op Op, run func() error, spoil func()) (err error) {
	d.mu.Lock()
	intercept, stalled := d.intercept, d.stalled
	d.mu.Unlock()
	if stalled != nil {
		<-stalled
	}
	if intercept != nil {
		err = intercept(op)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.off:
		err = ErrPowerOff
	case err != nil:
		spoil()
		d.off = errors.Is(err, ErrPowerOff)
	default:
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
	return nil
}
