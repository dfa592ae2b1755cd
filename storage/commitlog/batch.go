package commitlog

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math/bits"

	"github.com/apogee-mq/apogee/messages/entry"
)

// HeaderSize is the size of a batch's header, and so of an empty batch.
const HeaderSize = 40

// MaxBatchSize is the largest batch.
const MaxBatchSize = 2 * entry.MaxSize

// headerMagic lets recovery find headers beyond damage.
const headerMagic = "APGB"

// ID is a random number that tells one log from every other. Replicas share it.
type ID uint64

// Seed ties a checksum to one position of this log.
func (id ID) Seed(position int64) uint32 {
	hi, lo := bits.Mul64(uint64(id)^uint64(position), 0x9E3779B97F4A7C15)
	return uint32((hi ^ lo) * 0xD6E8FEB86659FD93 >> 32)
}

// Mark is a place between two batches.
type Mark struct {
	Position int64
	Time     int64  // of the batch before, in epoch milliseconds
	Checksum uint32 // of the header before
	Epoch    uint32 // of the batch before
}

// Header starts a batch.
type Header struct {
	Checksum uint32 // of the header's other fields
	Size     uint32 // with the header
	Epoch    uint32 // of the master that wrote it
	Previous uint32 // the checksum of the header before
	Contents uint32 // a digest of the entries' checksums
	Synced   int64  // the log was on disk up to here when this was written
	Time     int64  // never decreases
}

// Batch is the unit that the log stores whole or not at all.
type Batch struct {
	Header
	Position int64
	Parts    [][]byte // runs of whole entries
}

// End is the place after the batch.
func (b *Batch) End() Mark {
	return Mark{Position: b.Position + int64(b.Size), Time: b.Time, Checksum: b.Checksum, Epoch: b.Epoch}
}

// Entries yields the batch's entries in order.
func (b *Batch) Entries() iter.Seq[entry.Stored] {
	return func(yield func(entry.Stored) bool) {
		position := b.Position + HeaderSize
		for _, part := range b.Parts {
			for e := range entry.All(part) {
				if !yield(entry.Stored{Entry: e, Position: position, Time: b.Time}) {
					return
				}
				position += int64(len(e))
			}
		}
	}
}

func digest(contents uint32, e entry.Entry) uint32 { return contents*0x01000193 + e.Checksum() }

// encode fills in the checksum too.
func (h *Header) encode(b *[HeaderSize]byte, seed uint32) {
	be := binary.BigEndian
	copy(b[4:], headerMagic)
	be.PutUint32(b[8:], h.Size)
	be.PutUint32(b[12:], h.Epoch)
	be.PutUint32(b[16:], h.Previous)
	be.PutUint32(b[20:], h.Contents)
	be.PutUint64(b[24:], uint64(h.Synced))
	be.PutUint64(b[32:], uint64(h.Time))
	h.Checksum = crc32.ChecksumIEEE(b[4:]) ^ seed
	be.PutUint32(b[:], h.Checksum)
}

func decodeHeader(b []byte, seed uint32) (h Header, ok bool) {
	be := binary.BigEndian
	if len(b) < HeaderSize || string(b[4:8]) != headerMagic || be.Uint32(b) != crc32.ChecksumIEEE(b[4:HeaderSize])^seed {
		return h, false
	}
	h = Header{
		Checksum: be.Uint32(b), Size: be.Uint32(b[8:]), Epoch: be.Uint32(b[12:]), Previous: be.Uint32(b[16:]),
		Contents: be.Uint32(b[20:]), Synced: int64(be.Uint64(b[24:])), Time: int64(be.Uint64(b[32:])),
	}
	return h, h.Size >= HeaderSize && h.Size <= MaxBatchSize
}

// check returns the position of the first fault in a batch's entries, or -1.
func (id ID) check(h Header, position int64, entries []byte) (faultAt int64) {
	at, contents := position+HeaderSize, uint32(0)
	for len(entries) > 0 {
		if len(entries) < entry.HeaderSize || entry.SizeAt(entries) > len(entries) {
			return at
		}
		e := entry.Entry(entries[:entry.SizeAt(entries)])
		if !e.Intact(id.Seed(at)) {
			return at
		}
		at, contents, entries = at+int64(len(e)), digest(contents, e), entries[len(e):]
	}
	if contents != h.Contents {
		return position
	}
	return -1
}
