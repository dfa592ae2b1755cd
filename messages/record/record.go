// Package record is the codec of RocketMQ's message record, which is the same in the log and on the wire.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

// Bits of a record's system flag.
const (
	FlagCompressed  = 0x1
	FlagPrepared    = 0x4
	FlagCommitted   = 0x8
	FlagTransaction = 0xC // mask
	FlagBornIPv6    = 0x10
	FlagStoreIPv6   = 0x20
)

const (
	magicShortTopic = 0xDAA320A7
	magicLongTopic  = 0xDAA320AB // the topic's length takes two bytes

	atMagic       = 4
	atBodyCRC     = 8
	atQueueID     = 12
	atFlag        = 16
	atQueueOffset = 20
	atPosition    = 28
	atSysFlag     = 36
	atBornTime    = 40
	atBornHost    = 48

	// minSize is a record with IPv4 hosts and nothing in it.
	minSize = 91
)

// StampedSize is how far into a record [Record.Stamp] and [Record.SetQueueID] may write.
const StampedSize = atBornHost + 20 + 8

// ErrMalformed means that bytes are not a record.
var ErrMalformed = errors.New("malformed message record")

// Record is one encoded message. Its methods expect bytes from [Message.Append] or [Cut], and alias them.
type Record []byte

// Cut checks the layout of the record that starts b and splits it off.
func Cut(b []byte) (r Record, rest []byte, err error) {
	if len(b) < minSize {
		return nil, nil, fmt.Errorf("%w: only %d bytes", ErrMalformed, len(b))
	}
	size := int(binary.BigEndian.Uint32(b))
	if size < minSize || size > len(b) {
		return nil, nil, fmt.Errorf("%w: size %d with %d bytes left", ErrMalformed, size, len(b))
	}
	r = Record(b[:size:size])
	if magic := uint32(r.int32(atMagic)); magic != magicShortTopic && magic != magicLongTopic {
		return nil, nil, fmt.Errorf("%w: magic %08X", ErrMalformed, magic)
	}
	if r.bodyAt() > size || r.bodyEnd()+3 > size || r.topicEnd()+2 > size ||
		r.topicEnd()+2+int(binary.BigEndian.Uint16(r[r.topicEnd():])) != size {
		return nil, nil, fmt.Errorf("%w: its parts do not add up to its size of %d", ErrMalformed, size)
	}
	return r, b[size:], nil
}

// At is the record that starts b, which a checksum has already vouched for.
func At(b []byte) Record { return Record(b[:binary.BigEndian.Uint32(b)]) }

// Stamp fills in what only the log's writer knows.
func (r Record) Stamp(position, queueOffset, storeTime int64) {
	binary.BigEndian.PutUint64(r[atQueueOffset:], uint64(queueOffset))
	binary.BigEndian.PutUint64(r[atPosition:], uint64(position))
	binary.BigEndian.PutUint64(r[r.storeTimeAt():], uint64(storeTime))
}

// SetQueueID moves the record to another queue.
func (r Record) SetQueueID(id int32) { binary.BigEndian.PutUint32(r[atQueueID:], uint32(id)) }

// QueueID is the queue within the topic.
func (r Record) QueueID() int32 { return r.int32(atQueueID) }

// QueueOffset is the place in the queue.
func (r Record) QueueOffset() int64 { return r.int64(atQueueOffset) }

// Position is the place in the commit log.
func (r Record) Position() int64 { return r.int64(atPosition) }

// SysFlag holds the Flag bits of this package.
func (r Record) SysFlag() int32 { return r.int32(atSysFlag) }

// BodyCRC is what [BodyCRC] gave for the body when the record was made.
func (r Record) BodyCRC() uint32 { return uint32(r.int32(atBodyCRC)) }

// StoreTime is in epoch milliseconds.
func (r Record) StoreTime() int64 { return r.int64(r.storeTimeAt()) }

// StoreHost is the broker that a lookup by id dials.
func (r Record) StoreHost() netip.AddrPort { return r.host(r.storeTimeAt()+8, FlagStoreIPv6) }

// ReconsumeTimes counts the failed deliveries so far.
func (r Record) ReconsumeTimes() int32 { return r.int32(r.bodyAt() - 16) }

// Body is as the producer sent it, compressed or not.
func (r Record) Body() []byte { return r[r.bodyAt():r.bodyEnd()] }

// Topic is the topic's name.
func (r Record) Topic() []byte {
	at, size := r.topicAt()
	return r[at : at+size]
}

// Properties are the message's named values.
func (r Record) Properties() Properties { return Properties(r[r.topicEnd()+2 : len(r) : len(r)]) }

// Message unpacks the record, to change it and encode it again.
func (r Record) Message() Message {
	return Message{
		Topic: r.Topic(), Body: r.Body(), Properties: r.Properties(),
		QueueID: r.QueueID(), Flag: r.int32(atFlag), SysFlag: r.SysFlag(), ReconsumeTimes: r.ReconsumeTimes(),
		BornTime: r.int64(atBornTime), BornHost: r.host(atBornHost, FlagBornIPv6), StoreHost: r.StoreHost(),
		PreparedPosition: r.int64(r.bodyAt() - 12),
	}
}

func (r Record) int32(at int) int32 { return int32(binary.BigEndian.Uint32(r[at:])) }

func (r Record) int64(at int) int64 { return int64(binary.BigEndian.Uint64(r[at:])) }

func (r Record) hostSize(ipv6Flag int32) int {
	if r.SysFlag()&ipv6Flag != 0 {
		return 20
	}
	return 8
}

func (r Record) host(at int, ipv6Flag int32) netip.AddrPort {
	portAt := at + r.hostSize(ipv6Flag) - 4
	addr, _ := netip.AddrFromSlice(r[at:portAt])
	return netip.AddrPortFrom(addr, uint16(r.int32(portAt)))
}

func (r Record) storeTimeAt() int { return atBornHost + r.hostSize(FlagBornIPv6) }

// bodyAt skips the store time and host, the reconsume count, the prepared position and the body's size.
func (r Record) bodyAt() int { return r.storeTimeAt() + 8 + r.hostSize(FlagStoreIPv6) + 4 + 8 + 4 }

func (r Record) bodyEnd() int {
	at := r.bodyAt()
	return at + int(binary.BigEndian.Uint32(r[at-4:]))
}

func (r Record) topicAt() (at, size int) {
	at = r.bodyEnd()
	if uint32(r.int32(atMagic)) == magicLongTopic {
		return at + 2, int(binary.BigEndian.Uint16(r[at:]))
	}
	return at + 1, int(r[at])
}

func (r Record) topicEnd() int {
	at, size := r.topicAt()
	return at + size
}
