package commitlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
)

// maxVoid keeps the batches that stand in for a missing file small.
const maxVoid = 1 << 20

// rebuild emits what stands for a damaged batch or, if its header is lost too, for all up to the next batch that is known.
func (s *salvager) rebuild(stored *Header) {
	at, reported := s.End.Position, len(s.Damage)
	var to int64
	if stored != nil {
		to = at + int64(stored.Size)
	} else {
		s.report(at, "no intact batch header starts there")
		to = s.nextBatch()
	}
	b := s.begin(stored)
	for s.err == nil && b.End().Position < to {
		at := b.End().Position
		if e := s.entryAt(at, to); e != nil {
			b.add(e)
			continue
		}
		size, oneEntry := s.lostAt(at, to)
		if stored != nil || at > b.Position+HeaderSize {
			s.report(at, "the entry that starts there fails its checksum")
		}
		b = s.fill(b, size, oneEntry)
	}
	if stored != nil && b.Contents != stored.Contents && len(b.Lost) == 0 && len(s.Damage) == reported {
		s.report(at, "the entries of the batch that starts there do not match its header")
	}
	if b.End().Position > to {
		s.err = errors.Join(s.err, fmt.Errorf("%s: no batch fits between positions %d and %d", s.segment.path, at, to))
	}
	s.emit(b)
}

func (s *salvager) nextBatch() int64 {
	from, to := s.End.Position, s.limit
	if i, _ := slices.BinarySearch(s.known.Bounds, from+1); i < len(s.known.Bounds) {
		to = min(to, s.known.Bounds[i])
	}
	if s.known.Proven > from {
		to = min(to, s.known.Proven)
	}
	for b, err := range s.log.Headers(from+HeaderSize, min(to, s.dataEnd)) {
		s.err = errors.Join(s.err, err)
		return max(b.Position, from+HeaderSize)
	}
	return to
}

func (s *salvager) begin(stored *Header) *Salvaged {
	h := Header{Epoch: s.End.Epoch, Synced: s.synced, Time: s.End.Time}
	if stored != nil {
		h = *stored
	}
	h.Size, h.Contents = HeaderSize, 0
	return &Salvaged{Header: h, Position: s.End.Position, Parts: make([][]byte, 1), Stored: stored}
}

func (b *Salvaged) add(e entry.Entry) {
	if b.Stored == nil && e.Kind().HasRecord() {
		b.Time = max(b.Time, e.Record().StoreTime())
	}
	b.Parts[0], b.Size, b.Contents = append(b.Parts[0], e...), b.Size+uint32(len(e)), digest(b.Contents, e)
}

// fill covers a loss with voids. Where it may have held a header, a new batch starts, and is returned.
func (s *salvager) fill(b *Salvaged, size int64, oneEntry bool) *Salvaged {
	const headerAndVoid = HeaderSize + entry.HeaderSize
	for size > 0 && s.err == nil {
		if b.Stored == nil && b.Size > HeaderSize && !oneEntry && (size == HeaderSize || size >= headerAndVoid) {
			s.emit(b)
			if b, size = s.begin(nil), size-HeaderSize; size == 0 {
				break
			}
		}
		at, n := b.End().Position, size
		if !oneEntry && size >= maxVoid+headerAndVoid {
			n = maxVoid
		}
		if n < entry.HeaderSize {
			s.err = fmt.Errorf("%s: no entry fits the %d bytes at position %d", s.segment.path, n, at)
			break
		}
		b.Lost = append(b.Lost, Lost{Position: at, Bytes: slices.Clone(s.peek(at, n)), OneEntry: oneEntry})
		void := entry.Entry(entry.Append(nil, entry.Void, 0, make([]byte, n-entry.HeaderSize)))
		void.Seal(s.log.ID.Seed(at))
		b.add(void)
		size -= n
	}
	return b
}

// claimedSize is the size of what looks like an entry that ends by a limit, or 0.
func (s *salvager) claimedSize(position, limit int64) int64 {
	const enoughForARecordsPosition = 128
	head := entry.Entry(s.peek(position, min(enoughForARecordsPosition, limit-position)))
	if len(head) < entry.HeaderSize {
		return 0
	}
	size := int64(entry.SizeAt(head))
	if size < entry.HeaderSize || size > min(limit-position, entry.MaxSize) ||
		head.Kind() >= entry.KindLimit || head.Kind().HasRecord() && !head.ClaimsPosition(position) {
		return 0
	}
	return size
}

// entryAt returns the intact entry at a position, or nil.
func (s *salvager) entryAt(position, limit int64) entry.Entry {
	if size := s.claimedSize(position, limit); size > 0 {
		if e := entry.Entry(s.peek(position, size)); e.Intact(s.log.ID.Seed(position)) {
			return e
		}
	}
	return nil
}

// lostAt measures the loss that starts at a position.
func (s *salvager) lostAt(position, limit int64) (size int64, oneEntry bool) {
	claimed := s.claimedSize(position, limit)
	if claimed > 0 {
		// A message says its size twice. Believing that spares a search through its body.
		e := entry.Entry(s.peek(position, claimed))
		if e.Kind() == entry.Message && e.ClaimsPosition(position) && int64(binary.BigEndian.Uint32(e.Payload())) == claimed-entry.HeaderSize {
			return claimed, true
		}
	}
	for next := position + entry.HeaderSize; next < min(limit, s.dataEnd) && s.err == nil; next++ {
		if s.entryAt(next, limit) != nil {
			limit = next
		}
	}
	return limit - position, limit-position == claimed
}
