//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

// liveFor is shorter than the reading of the backlog, so that all of the live traffic meets it.
const liveFor = time.Second

// readCold reads a backlog that is only on disk, while other topics have live traffic.
func (o *options) readCold(ctx context.Context, s *server, w work, m *sample) {
	var alone, beside load.Result
	var running sync.WaitGroup
	live := work{scenario: "latency"}
	config := s.config(w, o.duration)
	config.Filled = func() error {
		if err := errors.Join(o.settleDisk(), s.leavePageCache(), o.awaitPromptDisk()); err != nil {
			return err
		}
		alone = play(ctx, live, s.config(live, liveFor))
		running.Go(func() { beside = play(ctx, live, s.config(live, liveFor)) })
		return nil
	}
	m.Result = play(ctx, w, config)
	running.Wait()
	for _, result := range []load.Result{m.Result, alone, beside} {
		if result.Status != load.Passed {
			m.Result = result
			return
		}
	}
	m.liveAlone, m.liveBeside = alone.Phases[0].Latency.P99, beside.Phases[0].Latency.P99
}

// leavePageCache evicts the commit log. The kernel keeps pages that are mapped, so those are paged out first.
func (s *server) leavePageCache() error {
	inLog := func(path string) bool { return strings.HasPrefix(path, s.dir) && strings.Contains(path, "/commitlog/") }
	if err := pageOut(s.process.PID(), inLog); err != nil {
		return fmt.Errorf("paging the server's log out, which needs root: %w", err)
	}
	return filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !inLog(path) {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

func pageOut(pid int, wanted func(path string) bool) error {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	mappings, err := proc.ProcMaps()
	if err != nil {
		return err
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	for _, m := range mappings {
		if !wanted(m.Pathname) {
			continue
		}
		span := [2]uintptr{m.StartAddr, m.EndAddr - m.StartAddr}
		if _, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(handle), uintptr(unsafe.Pointer(&span)), 1, unix.MADV_PAGEOUT, 0, 0); errno != 0 {
			return errno
		}
	}
	return nil
}
