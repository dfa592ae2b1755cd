package commitlog

import (
	"errors"
	"io"
	"slices"
)

// Known is what the snapshots say about a log.
type Known struct {
	Proven int64   // it was on disk up to here
	Bounds []int64 // batches start at these positions, in ascending order
	Copied bool    // from a master, so what its headers call synced may not have been on this disk
}

// Lost is bytes of the log that are no part of any intact header or entry.
type Lost struct {
	Position int64
	Bytes    []byte
	OneEntry bool // by its own account
}

// Salvaged is a batch as a repair leaves it: each intact entry in its place, a void over each loss,
// and a header that fits them and follows from the one before.
type Salvaged struct {
	Batch
	Stored *Header // nil if it is lost
	Lost   []Lost  // among the entries, in order
}

// Survey sums up a log.
type Survey struct {
	End     Mark // a torn tail lies beyond it
	EndLost bool // the damage runs to the end, so there may have been more
	Damage  []*DamageError
}

// salvager reads one segment after another, as if bytes that are missing were zeros.
type salvager struct {
	Survey
	log   *Log
	known Known
	visit func(*Salvaged) error

	segment        *segment
	dataEnd, limit int64 // where its file ends, and where it should
	window         []byte
	windowAt       int64
	err            error

	previous *Header // as it is stored
	synced   int64   // what the last stored header says
	searched bool    // for headers that vouch for the last segment
}

// Salvage reads the whole log, whatever its damage, and changes nothing. A batch is valid only during its visit.
func (l *Log) Salvage(known Known, visit func(*Salvaged) error) (Survey, error) {
	s := salvager{log: l, known: known, visit: visit}
	s.End.Position = l.Start()
	for _, segment := range l.all() {
		if s.readSegment(segment); s.err != nil {
			break
		}
	}
	return s.Survey, s.err
}

func (s *salvager) readSegment(segment *segment) {
	size, err := segment.file.Size()
	if err == nil {
		_, s.limit, err = s.log.find(segment.start)
	}
	s.segment, s.dataEnd, s.window, s.err = segment, segment.start+size, s.window[:0], err
	isLast := segment == s.log.last()
	if isLast {
		s.limit = max(s.dataEnd, s.known.Proven)
	}
	for s.End.Position < s.limit && s.err == nil {
		position := s.End.Position
		stored := s.header()
		follows := stored != nil && (s.previous == nil || stored.Previous == s.previous.Checksum)
		if follows {
			entries := s.peek(position+HeaderSize, int64(stored.Size-HeaderSize))
			if s.log.ID.check(*stored, position, entries) < 0 {
				s.emit(&Salvaged{Header: *stored, Position: position, Parts: [][]byte{entries}, Stored: stored})
				continue
			}
		}
		if isLast && position >= s.vouched() {
			break
		}
		if stored != nil && !follows {
			s.report(position, "the batch that starts there does not follow from the one before")
		}
		s.rebuild(stored)
	}
	if s.dataEnd < s.limit {
		s.note(s.dataEnd, "the file ends too soon, or the next one is missing")
		s.EndLost = s.EndLost || isLast
	}
}

// peek returns bytes of the segment, which are valid until the next call.
func (s *salvager) peek(position, size int64) []byte {
	const readAhead = 1 << 20
	if position < s.windowAt || position+size > s.windowAt+int64(len(s.window)) {
		wanted := int(max(size, min(readAhead, s.limit-position)))
		s.window, s.windowAt = slices.Grow(s.window[:0], wanted)[:wanted], position
		n, err := s.segment.file.ReadAt(s.window, position-s.segment.start)
		if clear(s.window[n:]); err != nil && !errors.Is(err, io.EOF) {
			s.err = err
		}
	}
	return s.window[position-s.windowAt:][:size]
}

func (s *salvager) header() *Header {
	position := s.End.Position
	if h, ok := decodeHeader(s.peek(position, HeaderSize), s.log.ID.Seed(position)); ok && position+int64(h.Size) <= s.limit {
		return &h
	}
	return nil
}

// vouched is how far the last segment is known to have been on disk. A fault beyond that is a torn tail.
func (s *salvager) vouched() int64 {
	if !s.searched && !s.known.Copied {
		s.searched = true
		for b, err := range s.log.Headers(s.End.Position, s.dataEnd) {
			s.known.Proven, s.err = max(s.known.Proven, b.Synced), errors.Join(s.err, err)
		}
	}
	return s.known.Proven
}

// report leaves out bytes that are missing, since the file's early end is reported once.
func (s *salvager) report(position int64, cause string) {
	if position < s.dataEnd {
		s.note(position, cause)
	}
}

func (s *salvager) note(position int64, cause string) {
	s.Damage = append(s.Damage, &DamageError{File: s.segment.path, Byte: position - s.segment.start, Position: position, Cause: cause})
}

func (s *salvager) emit(b *Salvaged) {
	if b.Position > s.log.Start() {
		b.Previous = s.End.Checksum
	}
	b.encode(new([HeaderSize]byte), s.log.ID.Seed(b.Position))
	s.End, s.previous, s.synced = b.End(), b.Stored, b.Synced
	s.EndLost = b.Stored == nil && len(b.Lost) > 0
	if s.err == nil {
		s.err = s.visit(b)
	}
}
