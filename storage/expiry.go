package storage

import (
	"errors"

	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Segment is one file of the log.
type Segment struct {
	Start, End int64
	FirstTime  int64 // when its first batch was stored; 0 if it is empty
}

// Segments lists the log's files, oldest first, as far as they are visible.
func (s *Store) Segments() ([]Segment, error) {
	starts, visible := s.log.SegmentStarts(), s.visible.Load()
	var segments []Segment
	for i, start := range starts {
		if start > visible {
			break
		}
		segment := Segment{Start: start, End: visible}
		if i+1 < len(starts) {
			segment.End = min(starts[i+1], visible)
		}
		if segment.End > start {
			header, err := s.log.HeaderAt(start)
			// A damaged header leaves the time unknown, and must not stop expiry for good.
			if _, damaged := errors.AsType[*commitlog.DamageError](err); err != nil && !damaged {
				return nil, err
			}
			segment.FirstTime = header.Time
		}
		segments = append(segments, segment)
	}
	return segments, nil
}

// Expirable is the position below which the log is not needed to recover, even from the older snapshot.
func (s *Store) Expirable() int64 {
	s.saving.Lock()
	defer s.saving.Unlock()
	if len(s.snapshots) < 2 {
		return 0
	}
	return s.snapshots[0]
}

// Expire deletes the segments and index runs that lie wholly below a position, as far as [Store.Expirable] allows.
func (s *Store) Expire(below int64) error {
	// What was appended again to outlive these segments must be on disk first, even under asynchronous flush.
	if err := s.log.Sync(); err != nil {
		return err
	}
	err := s.log.Trim(min(below, s.Expirable()))
	s.Retention.Forget(s.log.Start())
	for _, series := range s.indexes {
		err = errors.Join(err, series.Trim(s.log.Start()))
	}
	return err
}

// CheckRoom returns a [*disk.FullError] while sends would be refused for lack of space.
func (s *Store) CheckRoom() error {
	return s.reserve.Refill(min(commitlog.GrowthStep, s.o.SegmentSize))
}

// unlessExpired drops the error of a read that expiry has overtaken.
func (s *Store) unlessExpired(err error, position int64) error {
	if errors.Is(err, commitlog.ErrGone) && position < s.log.Start() {
		return nil
	}
	return err
}
