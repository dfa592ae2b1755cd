// Package entry is the codec of the commit log's entries. storage/FORMAT.md describes the bytes.
//
// Whoever builds an entry checksums most of it, so the log's one writer only has to finish that sum.
package entry

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/messages/record"
)

// HeaderSize is the checksum, size, kind, tag hash and topic id.
const HeaderSize = 16

// MaxSize is the largest entry.
const MaxSize = 32 << 20

const (
	atSize  = 4
	atKind  = 8
	atTag   = 10
	atTopic = 12
	// lateSize covers all that is written after building, rounded up to suit the CRC instructions.
	lateSize = atSize + (HeaderSize-atSize+record.StampedSize+15)/16*16
)

// Entry is one encoded entry.
type Entry []byte

// Stored is an entry with its place in the log and its batch's time, in epoch milliseconds.
type Stored struct {
	Entry
	Position int64
	Time     int64
}

// Append encodes an entry that changes a table. topicID is 0 unless the entry concerns one topic.
func Append(dst []byte, kind Kind, topicID uint32, payload []byte) []byte {
	b := append(append(dst, make([]byte, HeaderSize)...), payload...)
	Entry(b[len(dst):]).finish(kind, 0, topicID)
	return b
}

// AppendRecord encodes an entry that holds a message, followed by whatever else its kind needs.
func AppendRecord(dst []byte, kind Kind, topicID uint32, m *record.Message, tag, trailer []byte) []byte {
	b := append(m.Append(append(dst, make([]byte, HeaderSize)...)), trailer...)
	Entry(b[len(dst):]).finish(kind, TagHash(tag), topicID)
	return b
}

func (e Entry) finish(kind Kind, tag uint16, topicID uint32) {
	binary.BigEndian.PutUint32(e[atSize:], uint32(len(e)))
	binary.BigEndian.PutUint16(e[atKind:], uint16(kind))
	binary.BigEndian.PutUint16(e[atTag:], tag)
	e.SetTopicID(topicID)
	binary.BigEndian.PutUint32(e, crc32.ChecksumIEEE(e[e.lateEnd():]))
}

// TagHash lets a filter pass over most messages without reading them. No tag gives 0.
func TagHash(tag []byte) uint16 {
	if len(tag) == 0 {
		return 0
	}
	return uint16(xxhash.Sum64(tag))
}

// SizeAt is the size that the entry starting b claims. It needs [HeaderSize] bytes.
func SizeAt(b []byte) int { return int(binary.BigEndian.Uint32(b[atSize:])) }

// All yields the entries of b, which must be whole.
func All(b []byte) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for len(b) > 0 {
			size := SizeAt(b)
			if !yield(Entry(b[:size:size])) {
				return
			}
			b = b[size:]
		}
	}
}

// Seal completes the checksum, once, with a seed that ties the entry to its place.
func (e Entry) Seal(seed uint32) { binary.BigEndian.PutUint32(e, e.complete(e.Checksum(), seed)) }

// Intact tells whether e is exactly an entry that was sealed with the seed.
func (e Entry) Intact(seed uint32) bool {
	return len(e) >= HeaderSize && SizeAt(e) == len(e) &&
		e.complete(crc32.ChecksumIEEE(e[e.lateEnd():]), seed) == e.Checksum()
}

func (e Entry) complete(early, seed uint32) uint32 {
	return crc32.Update(early, crc32.IEEETable, e[atSize:e.lateEnd()]) ^ seed
}

func (e Entry) lateEnd() int { return min(len(e), lateSize) }

// Checksum covers all of a sealed entry.
func (e Entry) Checksum() uint32 { return binary.BigEndian.Uint32(e) }

// Kind says what the payload is.
func (e Entry) Kind() Kind { return Kind(binary.BigEndian.Uint16(e[atKind:])) }

// TagHash is the hash of a message's tag.
func (e Entry) TagHash() uint16 { return binary.BigEndian.Uint16(e[atTag:]) }

// TopicID names a topic by a number that is never reused.
func (e Entry) TopicID() uint32 { return binary.BigEndian.Uint32(e[atTopic:]) }

// SetTopicID may be called until the entry is sealed.
func (e Entry) SetTopicID(id uint32) { binary.BigEndian.PutUint32(e[atTopic:], id) }

// Payload is all that follows the header.
func (e Entry) Payload() []byte { return e[HeaderSize:] }

// Record is the message of an entry whose kind has one.
func (e Entry) Record() record.Record { return record.At(e[HeaderSize:]) }

// Trailer is what follows the record.
func (e Entry) Trailer() []byte { return e[HeaderSize+len(e.Record()):] }

// ClaimsPosition tells whether e, which need be neither whole nor intact, holds a record stamped with the position.
func (e Entry) ClaimsPosition(position int64) bool {
	return len(e) >= lateSize && e.Kind().HasRecord() && record.Record(e.Payload()).Position() == position
}
