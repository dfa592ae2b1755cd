package commitlog

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apogee-mq/apogee/storage/disk"
)

// ErrGone means that a position has expired, or that the log was closed.
var ErrGone = errors.New("that part of the log is gone")

// DamageError means that bytes which were once durable are wrong. Retrying will not help.
type DamageError struct {
	File     string
	Byte     int64
	Position int64
	Cause    string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the commit log is damaged: file %s, byte %d: %s; stop the broker and run `apogee store repair`", e.File, e.Byte, e.Cause)
}

// segment is one file of the log. It ends where the next one starts.
type segment struct {
	path     string
	start    int64
	capacity int64 // what is mapped
	file     disk.File

	mu      sync.RWMutex // held to read, so that the mapping cannot go meanwhile
	mapping disk.Mapping // nil once closed
}

func newSegment(file disk.File, path string, start, capacity int64) (*segment, error) {
	mapping, err := file.Map(capacity)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &segment{path: path, start: start, capacity: capacity, file: file, mapping: mapping}, nil
}

func (s *segment) damage(position int64, cause string) error {
	return &DamageError{File: s.path, Byte: position - s.start, Position: position, Cause: cause}
}

// read fills b from the file, or from the mapping, which needs [disk.Guard].
func (s *segment) read(b []byte, position int64, mapped bool) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.mapping == nil {
		return ErrGone
	}
	at := position - s.start
	if mapped && at+int64(len(b)) <= s.capacity {
		copy(b, s.mapping.Bytes()[at:])
		return nil
	}
	n, err := s.file.ReadAt(b, at)
	if errors.Is(err, io.EOF) {
		return s.damage(position+int64(n), "the file ends too soon")
	}
	return err
}

func (s *segment) resident(position int64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.mapping != nil && position-s.start < s.capacity && s.mapping.Resident(position-s.start)
}

func (s *segment) close() error { return s.end(s.file.Close) }

// discard is for a segment whose file has been removed.
func (s *segment) discard() error { return s.end(s.file.Discard) }

func (s *segment) end(release func() error) error {
	s.mu.Lock()
	mapping := s.mapping
	s.mapping = nil
	s.mu.Unlock()
	if mapping == nil {
		return nil
	}
	return errors.Join(mapping.Close(), release())
}
