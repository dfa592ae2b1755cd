//go:build linux

package main

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// settleDisk keeps one measurement from paying for the writes and deletions of the last.
func (o *options) settleDisk() error {
	dir, err := os.Open(o.workDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

// awaitPromptDisk is for work whose tail latency counts. A virtual machine may hand freed page cache back to its host,
// piece by piece for many seconds after a deletion, and its disk stands still during each.
func (o *options) awaitPromptDisk() error {
	const stall, calm, patience = 10 * time.Millisecond, 4500 * time.Millisecond, 30 * time.Second
	file, err := os.CreateTemp(o.workDir, "prompt-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	start := time.Now()
	for stalledAt := start; time.Since(stalledAt) < calm && time.Since(start) < patience; time.Sleep(stall / 2) {
		began := time.Now()
		_, err := file.WriteAt([]byte{1}, 0)
		if err := errors.Join(err, unix.Fdatasync(int(file.Fd()))); err != nil {
			return err
		}
		if time.Since(began) > stall {
			stalledAt = time.Now()
		}
	}
	return nil
}
