package load

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
)

// messageID is a producer's number and the message's number on that producer.
type messageID uint64

const sequenceBits = 44

func newMessageID(producer, sequence int) messageID {
	return messageID(producer<<sequenceBits | sequence)
}

func (id messageID) split() (producer, sequence int) {
	return int(id >> sequenceBits), int(id & (1<<sequenceBits - 1))
}

// lot sorts messages into 2^bits lots that do not follow their queues.
func (id messageID) lot(bits int) byte { return byte(uint64(id) * 0x9E3779B97F4A7C15 >> (64 - bits)) }

// class is a digit from 0 to 3, which ends the message's tag.
func (id messageID) class() byte { return '0' + id.lot(2) }

func (id messageID) rolledBack() bool { return id.lot(4) == 15 }

func (id messageID) leftUnacked() bool { return id.lot(6) == 63 }

// keySize is the length of a UNIQ_KEY: the run's id and then the message's, in hex.
const keySize = 32

func putHex(dst []byte, n uint64) {
	for i := 15; i >= 0; i, n = i-1, n>>4 {
		dst[i] = "0123456789ABCDEF"[n&15]
	}
}

// A body is: message id, due time, place of the filler, filler, seal over the first two and the size.
const (
	atDue       = 8
	atPlace     = 16
	atFiller    = 18
	sealSize    = 8
	minBodySize = 32
)

// bodies makes and checks bodies. Filler is a slice of one random block, so a check is one comparison.
type bodies struct{ random []byte }

func newBodies(largest int) bodies {
	b := bodies{random: make([]byte, largest+1<<16)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(b.random) // never fails
	return b
}

func (b bodies) fill(body []byte) {
	place := uint16(rand.Uint32())
	binary.LittleEndian.PutUint16(body[atPlace:], place)
	copy(body[atFiller:len(body)-sealSize], b.random[place:])
}

func seal(id messageID, due time.Duration, size int) uint64 {
	return (^uint64(id)+uint64(size))*0xD6E8FEB86659FD93 ^ uint64(due)
}

func (b bodies) stamp(body []byte, id messageID, due time.Duration) {
	binary.LittleEndian.PutUint64(body, uint64(id))
	binary.LittleEndian.PutUint64(body[atDue:], uint64(due))
	binary.LittleEndian.PutUint64(body[len(body)-sealSize:], seal(id, due, len(body)))
}

// open checks a message's body and key.
func (b bodies) open(message record.Record) (id messageID, due time.Duration, intact bool) {
	_, key, _ := bytes.Cut(message.Properties(), []byte(record.PropertyUniqKey+"\x01"))
	return b.openParts(message.Body(), key)
}

func (b bodies) openParts(body, key []byte) (id messageID, due time.Duration, intact bool) {
	le := binary.LittleEndian
	if len(body) < minBodySize {
		return 0, 0, false
	}
	id, due = messageID(le.Uint64(body)), time.Duration(le.Uint64(body[atDue:]))
	filler := body[atFiller : len(body)-sealSize]
	var keyEnd [keySize / 2]byte
	putHex(keyEnd[:], uint64(id))
	return id, due, le.Uint64(body[len(body)-sealSize:]) == seal(id, due, len(body)) &&
		bytes.HasPrefix(b.random[le.Uint16(body[atPlace:]):], filler) &&
		len(key) >= keySize && bytes.Equal(key[keySize/2:keySize], keyEnd[:])
}
