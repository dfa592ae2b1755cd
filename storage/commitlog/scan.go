package commitlog

import (
	"errors"
	"slices"
)

// scanner reads batches in order through one large buffer.
type scanner struct {
	log      *Log
	window   []byte
	windowAt int64
	batch    Batch
}

// Scan visits the batches from one batch's start up to another's. A batch is valid only during its visit.
// The first one that is not intact, or does not follow from the one before, gives a [*DamageError].
func (l *Log) Scan(from, to int64, visit func(*Batch) error) error {
	s := scanner{log: l}
	for position := from; position < to; position = s.batch.End().Position {
		previous := s.batch.Checksum
		if err := s.read(position, to); err != nil {
			return err
		}
		if position > from && s.batch.Previous != previous {
			return l.damage(position, "the batch that starts there does not follow from the one before")
		}
		if err := visit(&s.batch); err != nil {
			return err
		}
	}
	return nil
}

// HeaderAt reads the header of the batch that starts at a position.
func (l *Log) HeaderAt(position int64) (Header, error) {
	s := scanner{log: l}
	return s.header(position, position+HeaderSize)
}

func (l *Log) damage(position int64, cause string) error {
	s, _, err := l.find(position)
	if err != nil {
		return err
	}
	return s.damage(position, cause)
}

func (s *scanner) header(position, limit int64) (Header, error) {
	b, err := s.bytes(position, HeaderSize, limit)
	if err != nil {
		return Header{}, err
	}
	h, ok := decodeHeader(b, s.log.ID.Seed(position))
	if !ok {
		return h, s.log.damage(position, "no intact batch header starts there")
	}
	return h, nil
}

func (s *scanner) read(position, limit int64) error {
	h, err := s.header(position, limit)
	if err != nil {
		return err
	}
	b, err := s.bytes(position, int64(h.Size), limit)
	if err != nil {
		return err
	}
	if at := s.log.ID.check(h, position, b[HeaderSize:]); at >= 0 {
		return s.log.damage(at, "the entry that starts there fails its checksum")
	}
	s.batch = Batch{Header: h, Position: position, Parts: append(s.batch.Parts[:0], b[HeaderSize:])}
	return nil
}

// bytes returns size bytes at a position, reading ahead no further than limit.
func (s *scanner) bytes(position, size, limit int64) ([]byte, error) {
	const readAhead = 1 << 20
	if position < s.windowAt || position+size > s.windowAt+int64(len(s.window)) {
		segment, end, err := s.log.find(position)
		if err != nil {
			return nil, err
		}
		if position+size > end {
			return nil, segment.damage(position, "the batch that starts there runs past the end of the file")
		}
		n := int(max(size, min(readAhead, min(limit, end)-position)))
		s.window, s.windowAt = slices.Grow(s.window[:0], n)[:n], position
		if err := segment.read(s.window, position, false); err != nil {
			short, ok := errors.AsType[*DamageError](err)
			if !ok || short.Position < position+size {
				s.window = s.window[:0]
				return nil, err
			}
			s.window = s.window[:short.Position-position]
		}
	}
	return s.window[position-s.windowAt:][:size], nil
}
