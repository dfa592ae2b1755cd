// Package storage is a broker's store: one commit log, and the tables and indexes that follow from it.
//
// A [Store] has three jobs that each belong to one goroutine: appending ([Appender]), applying ([Store.Apply],
// [Store.Checkpoint]) and saving ([Store.Save], [Store.Expire]). Any number of goroutines may read and sync.
// After a failure in appending, syncing or applying, [Store.Fence] it and open another. FORMAT.md describes the files.
package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// DefaultCheckpointBytes keeps both a start and the list of index runs short.
const DefaultCheckpointBytes = 128 << 20

// Options say where a store is and how it grows.
type Options struct {
	FS          disk.FS
	Dir         string // must exist
	SegmentSize int64
	ReserveSize int64
	// CheckpointBytes of log are the most that a start replays, give or take a checkpoint under way.
	CheckpointBytes int64
	Logger          zerolog.Logger
	ReplicaOptions

	building bool // the store is opened by what makes it
}

// ApplyError means that an intact batch could not be applied. That is a bug, or a store from a later version.
type ApplyError struct {
	Position int64
	Cause    any
}

func (e *ApplyError) Error() string {
	return fmt.Sprintf("the batch at log position %d cannot be applied: %v", e.Position, e.Cause)
}

// series is what the store does alike with each index.
type series interface {
	Add(*commitlog.Batch) int
	Seal(at commitlog.Mark, keep bool)
	SaveNext(synced int64) (bool, error)
	Trim(below int64) error
	Close() error
}

// Store is an open store.
type Store struct {
	*state.State
	o        Options
	files    *disk.Fence
	reserve  *disk.Reserve
	log      *commitlog.Log
	appender *Appender
	queues   index.Queues
	keys     index.Keys
	timers   timerIndex
	indexes  []series
	visible  atomic.Int64

	// Only a replica has a use for these.
	tail      tail
	following disk.File
	suspect   atomic.Bool
	repaired  bool

	// Whoever applies owns these.
	applied       commitlog.Mark
	sealed        commitlog.Mark
	spans         []index.Span
	checkpointDue bool
	unapplied     *commitlog.Cursor

	saving    sync.Mutex
	snapshots []int64 // the two newest
}

// Open recovers a store, or starts one in a directory that has none. The caller holds its [Lock].
func Open(o Options) (*Store, error) {
	s := &Store{o: o, files: &disk.Fence{FS: o.FS}}
	err := s.open()
	if errors.Is(err, errCut) {
		if err = s.Close(); err == nil {
			return Open(o)
		}
		return nil, err
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) open() error {
	if !s.o.building {
		if err := checkBuilt(s.files, s.o.Dir); err != nil {
			return err
		}
	}
	if err := finishAdoption(s.files, s.o.Dir); err != nil {
		return err
	}
	m, err := openManifest(s.files, s.o.Dir)
	if err != nil {
		return err
	}
	if err := checkRepairFinished(s.files, s.o.Dir); err != nil {
		return err
	}
	if err := errors.Join(s.files.MakeDir(s.path(snapshotDir)), s.files.MakeDir(s.path(logDir))); err != nil {
		return err
	}
	if s.reserve, err = disk.OpenReserve(s.files, s.path(reserveFile), s.o.ReserveSize); err != nil {
		return err
	}
	s.log, err = commitlog.Open(commitlog.Options{
		FS: s.files, Dir: s.path(logDir), ID: m.LogID, SegmentSize: s.o.SegmentSize, Reserve: s.reserve, Logger: s.o.Logger,
	})
	if err != nil {
		return err
	}
	from, proven, err := s.loadSnapshot()
	if err != nil {
		return err
	}
	s.State, s.spans, s.applied, s.sealed = from.state, from.spans, from.at, from.at
	s.visible.Store(from.at.Position)
	s.dropExpiredSpans()
	if err := s.openIndexes(); err != nil {
		return err
	}
	writer, err := s.recoverLog(from.at, proven)
	if err != nil {
		return err
	}
	s.appender = &Appender{Writer: writer, topics: s.Topics, next: map[uint32][]int64{}, lites: newLitePlacer(s.Lites)}
	return nil
}

func (s *Store) openIndexes() (err error) {
	o := index.Options{FS: s.files, Log: s.log, Reserve: s.reserve, Logger: s.o.Logger, Sealed: s.spans, From: s.applied}
	if s.queues, err = index.OpenQueues(o, s.path(queueDir)); err != nil {
		return err
	}
	s.indexes = append(s.indexes, s.queues)
	if s.keys, err = index.OpenKeys(o, s.path(keyDir)); err != nil {
		return err
	}
	s.indexes = append(s.indexes, s.keys)
	return s.openTimers(o)
}

func (s *Store) path(name string) string { return filepath.Join(s.o.Dir, name) }

func (s *Store) replay(b *commitlog.Batch) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = &ApplyError{b.Position, reason}
		}
	}()
	// Only a lost snapshot makes a replay this long. Leaving its runs to be rebuilt bounds the memory.
	if s.applied.Position-s.sealed.Position > 4*s.o.CheckpointBytes {
		s.sealIndexes(false)
	}
	_, err = s.Apply(b)
	return err
}

// Appender is the store's one writer.
func (s *Store) Appender() *Appender { return s.appender }

// Apply makes the next batch visible to readers.
func (s *Store) Apply(b *commitlog.Batch) (state.Changes, error) {
	const maxIndexedInMemory = 1 << 20
	if b.Position != s.applied.Position {
		return state.Changes{}, &ApplyError{b.Position, fmt.Sprintf("the last batch ended at %d", s.applied.Position)}
	}
	// Indexes go first, so that whatever the tables announce can be found.
	for _, series := range s.indexes {
		if series.Add(b) >= maxIndexedInMemory {
			s.checkpointDue = true
		}
	}
	// Only a snapshot beyond its start can tell that the last segment's file has gone missing.
	s.checkpointDue = s.checkpointDue || s.log.StartsSegment(b.Position)
	s.applied = b.End()
	s.visible.Store(s.applied.Position)
	changes, err := s.State.Apply(b)
	if err != nil {
		return changes, &ApplyError{b.Position, err}
	}
	return changes, nil
}

// Sync puts all that has been written on disk.
func (s *Store) Sync() error {
	if err := s.log.Sync(); err != nil || s.following == nil {
		return err
	}
	return s.following.WriteAt(0, encodeSynced(s.log.Synced()))
}

// Synced is the position up to which the log is on disk.
func (s *Store) Synced() int64 { return s.log.Synced() }

// Unsynced tells whether anything written is not on disk yet.
func (s *Store) Unsynced() bool { return s.log.End() > s.log.Synced() }

// Extent is the stretch of the log that readers can see.
func (s *Store) Extent() (start, end int64) { return s.log.Start(), s.visible.Load() }

// Fence stops the store from changing its files, so that another may open them. Reading goes on.
func (s *Store) Fence() { s.files.Raise() }

// Close releases the files, as a crash would. A checkpoint before it shortens the next start.
func (s *Store) Close() (err error) {
	s.Fence()
	for _, series := range s.indexes {
		err = errors.Join(err, series.Close())
	}
	if s.log != nil {
		err = errors.Join(err, s.log.Close())
	}
	if s.following != nil {
		err = errors.Join(err, s.following.Close())
	}
	if s.reserve != nil {
		err = errors.Join(err, s.reserve.Close())
	}
	return err
}
