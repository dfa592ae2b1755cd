// Package index finds messages in the commit log by queue offset and by key.
//
// An index is a series of runs, each covering the log between two checkpoints, for all queues at once.
// The newest run is in memory; the others are files that never change. A run is a function of its stretch of
// the log alone, so one that is missing or damaged is simply built again. One goroutine adds; any number look up.
package index

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

// Span is a stretch of the log, between batches, and the bounds of its store times.
type Span struct{ Start, End, StartTime, EndTime int64 }

func (s Span) fileName() string { return disk.PositionName(s.Start) + "-" + disk.PositionName(s.End) }

// Options are what every index of a store shares.
type Options struct {
	FS      disk.FS
	Log     *commitlog.Log
	Reserve *disk.Reserve
	Logger  zerolog.Logger
	Sealed  []Span         // the runs that the snapshot knows of
	From    commitlog.Mark // where the live run starts
}

// Builder is a run in memory.
type Builder interface {
	Add(*commitlog.Batch)
	// Len counts what it holds, each a dozen bytes or so.
	Len() int
	// Encode returns the run's file, which is not empty.
	Encode() []byte
}

// Series is the runs of one index.
type Series[B Builder] struct {
	o          Options
	dir        string
	newBuilder func(start int64) B
	runs       atomic.Pointer[[]*Run[B]] // replaced, never changed; the last is live
	replacing  sync.Mutex
}

// OpenSeries lists a directory, and removes from it what belongs to no run.
func OpenSeries[B Builder](o Options, dir string, newBuilder func(start int64) B) (*Series[B], error) {
	if err := o.FS.MakeDir(dir); err != nil {
		return nil, err
	}
	names, err := o.FS.List(dir)
	if err != nil {
		return nil, err
	}
	s := &Series[B]{o: o, dir: dir, newBuilder: newBuilder}
	var runs []*Run[B]
	stale := slices.Clone(names)
	for _, span := range o.Sealed {
		run := &Run[B]{Span: span, series: s}
		if i, found := slices.BinarySearch(names, span.fileName()); found {
			run.settled.Store(true)
			stale[i] = ""
		}
		runs = append(runs, run)
	}
	for _, name := range stale {
		if name != "" {
			err = errors.Join(err, o.FS.Remove(filepath.Join(dir, name)))
		}
	}
	runs = append(runs, s.liveRun(o.From))
	s.runs.Store(&runs)
	return s, err
}

func (s *Series[B]) liveRun(from commitlog.Mark) *Run[B] {
	builder := s.newBuilder(from.Position)
	return &Run[B]{Span: Span{from.Position, math.MaxInt64, from.Time, math.MaxInt64}, series: s, memory: &builder}
}

// Runs lists the runs that hold positions from first to last, oldest first.
func (s *Series[B]) Runs(first, last int64) []*Run[B] {
	runs := *s.runs.Load()
	runs = runs[sort.Search(len(runs), func(i int) bool { return runs[i].End > first }):]
	return runs[:sort.Search(len(runs), func(i int) bool { return runs[i].Start > last })]
}

func (s *Series[B]) split() (sealed []*Run[B], live *Run[B]) {
	runs := *s.runs.Load()
	return runs[: len(runs)-1 : len(runs)-1], runs[len(runs)-1]
}

// Add indexes the next batch, and returns how much the live run holds.
func (s *Series[B]) Add(b *commitlog.Batch) int {
	_, live := s.split()
	live.mu.Lock()
	defer live.mu.Unlock()
	if live.memory == nil {
		return 0 // recovery has closed the store under a batch that was being applied
	}
	(*live.memory).Add(b)
	return (*live.memory).Len()
}

// Seal ends the live run and starts another. Unless keep is set, the old one is left to be built again.
func (s *Series[B]) Seal(at commitlog.Mark, keep bool) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	sealed, live := s.split()
	run := &Run[B]{Span: Span{live.Start, at.Position, live.StartTime, at.Time}, series: s}
	if keep {
		live.mu.RLock()
		run.memory = live.memory
		live.mu.RUnlock()
	}
	runs := append(sealed, run, s.liveRun(at)) //nolint:gocritic // a copy, as readers hold the old list
	s.runs.Store(&runs)
}

// SaveNext gives a file to the newest run below a synced position that has none, and tells whether there was one.
func (s *Series[B]) SaveNext(synced int64) (bool, error) {
	sealed, _ := s.split()
	for _, run := range slices.Backward(sealed) {
		if run.End <= synced && !run.settled.Load() {
			return true, run.save()
		}
	}
	return false, nil
}

// Trim deletes the runs that lie wholly below a position.
func (s *Series[B]) Trim(below int64) (err error) {
	s.replacing.Lock()
	all := *s.runs.Load()
	kept := s.Runs(below, math.MaxInt64)
	s.runs.Store(&kept)
	s.replacing.Unlock()
	for _, run := range all[:len(all)-len(kept)] {
		err = errors.Join(err, run.close())
		if run.settled.Load() {
			err = errors.Join(err, ignoreMissing(s.o.FS.Remove(run.path())))
		}
	}
	if err != nil {
		return fmt.Errorf("expiring an index: %w", err)
	}
	return nil
}

// Close unmaps the files.
func (s *Series[B]) Close() (err error) {
	for _, run := range *s.runs.Load() {
		err = errors.Join(err, run.close())
	}
	return err
}
