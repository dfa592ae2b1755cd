package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
)

// Checkpoint is a snapshot that has been taken but not saved.
type Checkpoint struct {
	position int64
	data     []byte
}

// CheckpointDue tells whether enough has been applied since the last checkpoint.
func (s *Store) CheckpointDue() bool {
	return s.checkpointDue || s.applied.Position-s.sealed.Position >= s.o.CheckpointBytes
}

// Checkpoint captures the tables as they are, without touching the disk.
func (s *Store) Checkpoint() *Checkpoint {
	s.sealIndexes(true)
	s.dropExpiredSpans()
	return &Checkpoint{s.applied.Position, snapshot{s.applied, s.spans, s.State}.encode(s.log.ID)}
}

func (s *Store) sealIndexes(keep bool) {
	if s.applied == s.sealed {
		return
	}
	for _, series := range s.indexes {
		series.Seal(s.applied, keep)
	}
	s.spans = append(s.spans, index.Span{Start: s.sealed.Position, End: s.applied.Position, StartTime: s.sealed.Time, EndTime: s.applied.Time})
	s.sealed, s.checkpointDue = s.applied, false
}

func (s *Store) dropExpiredSpans() {
	start := s.log.Start()
	s.spans = slices.DeleteFunc(s.spans, func(span index.Span) bool { return span.End <= start })
}

// Save puts a checkpoint on disk, so that a start replays only what follows it. A failure loses nothing.
func (s *Store) Save(c *Checkpoint) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if len(s.snapshots) > 0 && c.position <= s.snapshots[len(s.snapshots)-1] {
		return nil
	}
	if c.position > s.log.Synced() {
		if err := s.log.Sync(); err != nil {
			return err
		}
	}
	// The snapshot does not need the indexes, but a start without them would have to rebuild them.
	_, indexErr := s.saveIndexes(c.position)
	err := s.reserve.Spend(int64(len(c.data)), func() error {
		return disk.WriteFile(s.files, snapshotPath(s.o.Dir, c.position), c.data)
	})
	if err != nil {
		return fmt.Errorf("saving a snapshot: %w", err)
	}
	s.snapshots = append(s.snapshots[max(len(s.snapshots)-1, 0):], c.position)
	return errors.Join(indexErr, s.removeOtherSnapshots())
}

func (s *Store) removeOtherSnapshots() error {
	names, err := s.files.List(s.path(snapshotDir))
	for _, name := range names {
		if position, ok := disk.ParsePositionName(name); !ok || !slices.Contains(s.snapshots, position) {
			err = errors.Join(err, s.files.Remove(filepath.Join(s.path(snapshotDir), name)))
		}
	}
	return err
}

// SaveIndexes writes or rebuilds one missing file of each index, and tells whether any was missing.
func (s *Store) SaveIndexes() (more bool, err error) { return s.saveIndexes(s.log.Synced()) }

func (s *Store) saveIndexes(upTo int64) (more bool, err error) {
	for _, series := range s.indexes {
		saved, seriesErr := series.SaveNext(upTo)
		more, err = more || saved, errors.Join(err, seriesErr)
	}
	return more, err
}
