package storage

import (
	"errors"
	"slices"
	"sync"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/state"
)

// ReplicaOptions say how a store that shares its log opens. The zero value suits any other.
type ReplicaOptions struct {
	// Following stores are written by [Appender.Copy]. Another replica has what they hold, so they cut a damaged tail.
	Following bool
	// HoldBack leaves what follows both the snapshot and Committed for [Store.NextBatch], since it may yet be cut.
	HoldBack  bool
	Committed int64
}

// tail is how the written log ends, which may be well beyond what is applied.
type tail struct {
	mu      sync.Mutex
	end     commitlog.Mark
	history []state.Epoch
}

// Wrote must be told of each batch that the appender of a replicated store writes.
func (s *Store) Wrote(b *commitlog.Batch) {
	t := &s.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	if b.Epoch != t.end.Epoch {
		t.history = append(t.history, state.Epoch{Number: b.Epoch, Start: b.Position})
	}
	t.end = b.End()
}

// Tail is the place after the last batch written.
func (s *Store) Tail() commitlog.Mark {
	s.tail.mu.Lock()
	defer s.tail.mu.Unlock()
	return s.tail.end
}

// History lists the written log's epochs, and says where the last one ends.
func (s *Store) History() (epochs []state.Epoch, end int64) {
	s.tail.mu.Lock()
	defer s.tail.mu.Unlock()
	return slices.Clone(s.tail.history), s.tail.end.Position
}

// LogID tells this log, and its replicas, from all others.
func (s *Store) LogID() uint64 { return uint64(s.log.ID) }

// ChecksumAt is the checksum of the batch that ends at a position. Through their chain it stands for all before it.
func (s *Store) ChecksumAt(position int64) (uint32, error) {
	if end := s.Tail(); position == end.Position {
		return end.Checksum, nil
	}
	header, err := s.log.HeaderAt(position)
	return header.Previous, err
}

var errFound = errors.New("found")

// Blank tells whether the log holds nothing but epochs.
func (s *Store) Blank() bool {
	s.tail.mu.Lock()
	defer s.tail.mu.Unlock()
	const longestEpochBatch = commitlog.HeaderSize + entry.HeaderSize + 10
	if s.log.Start() > 0 || s.tail.end.Position > int64(len(s.tail.history)-1)*longestEpochBatch {
		return false
	}
	return s.log.Scan(0, s.tail.end.Position, func(b *commitlog.Batch) error {
		for e := range b.Entries() {
			if e.Kind() != entry.Epoch {
				return errFound
			}
		}
		return nil
	}) == nil
}

// HasDurableMessages tells whether any message after a position was on the disk of the master that wrote it.
func (s *Store) HasDurableMessages(after int64) (bool, error) {
	first := int64(-1)
	err := s.log.Scan(max(after, s.log.Start()), s.Tail().Position, func(b *commitlog.Batch) error {
		if first >= 0 && b.Synced > first {
			return errFound
		}
		for e := range b.Entries() {
			if first < 0 && e.Kind().HasRecord() {
				first = b.Position
			}
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// NextBatch reads the written batch that is to be applied next, or returns nil if that starts at or after limit.
// Only whoever applies may call it, and the batch is valid until the next call.
func (s *Store) NextBatch(limit int64) (*commitlog.Batch, error) {
	if s.applied.Position >= limit {
		return nil, nil
	}
	if s.unapplied == nil {
		s.unapplied = s.log.Cursor()
	}
	return s.unapplied.At(s.applied.Position, limit)
}

// ReadRaw copies some of the log's bytes from a position, for another replica to verify.
func (s *Store) ReadRaw(b []byte, position int64) (int, error) { return s.log.ReadRaw(b, position) }

// RawBatch returns the verified bytes of the written batch that starts at a position.
func (s *Store) RawBatch(position int64) ([]byte, error) {
	if position >= s.Tail().Position {
		return nil, commitlog.ErrNoEntry
	}
	return s.log.RawBatch(position)
}

// Refetch repairs the visible part of the segment that holds a position, with batches that fetch gets from another replica.
func (s *Store) Refetch(position int64, fetch func(position int64) ([]byte, error)) (batches int, err error) {
	return s.log.Refetch(position, s.visible.Load(), fetch)
}

// NewestSnapshot returns the file that [Incoming.Finish] takes, and the position that it stands at.
func (s *Store) NewestSnapshot() (data []byte, position int64, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	if len(s.snapshots) == 0 {
		return nil, 0, errors.New("the store has no snapshot")
	}
	position = s.snapshots[len(s.snapshots)-1]
	data, err = disk.ReadFile(s.files, snapshotPath(s.o.Dir, position))
	return data, position, err
}
