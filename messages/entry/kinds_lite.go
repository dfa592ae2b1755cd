package entry

import (
	"encoding/binary"
	"hash/crc32"
)

// Kinds that change lite topics.
const (
	LiteSubscription Kind = 48
	LitesExpired     Kind = 49
)

// A lite trailer is a zero byte, a queue, an offset and a name.
const (
	atLiteQueue  = 1
	atLiteOffset = 5
	atLiteName   = 13
)

// LiteTrailer follows the record of a [Message] that is also in a lite topic. The writer fills in its place there.
func LiteTrailer(name []byte) []byte {
	return append(make([]byte, atLiteName, atLiteName+len(name)), name...)
}

// PlacedLiteTrailer is a [LiteTrailer] for a message that has its place already.
func PlacedLiteTrailer(name []byte, queueID int32, offset int64) []byte {
	t := LiteTrailer(name)
	placeLite(t, queueID, offset)
	return t
}

func placeLite(trailer []byte, queueID int32, offset int64) {
	binary.BigEndian.PutUint32(trailer[atLiteQueue:], uint32(queueID))
	binary.BigEndian.PutUint64(trailer[atLiteOffset:], uint64(offset))
}

// IsLite tells whether a [Message] is also in a lite topic.
func (e Entry) IsLite() bool {
	end := HeaderSize + int(binary.BigEndian.Uint32(e[HeaderSize:]))
	return end < len(e) && e[end] == 0
}

// Lite reads a lite trailer.
func (e Entry) Lite() (name []byte, queueID int32, offset int64) {
	t := e.Trailer()
	return t[atLiteName:], int32(binary.BigEndian.Uint32(t[atLiteQueue:])), int64(binary.BigEndian.Uint64(t[atLiteOffset:]))
}

// StampLite fills a lite trailer in, before the entry is sealed.
func (e Entry) StampLite(queueID int32, offset int64) {
	placeLite(e.Trailer(), queueID, offset)
	binary.BigEndian.PutUint32(e, crc32.ChecksumIEEE(e[e.lateEnd():]))
}
