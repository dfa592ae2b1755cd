package entry

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"
)

// Kinds that end a [Timer]'s wait.
const (
	TimersPassed  Kind = 16 // the timers up to a key were fired, dropped or appended again
	TimerRecalled Kind = 17 // one timer is never to fire
)

// TimerKey orders timers: by due time, in epoch milliseconds, and then as they were stored.
// The zero key is below that of every timer.
type TimerKey struct{ Due, Position int64 }

// LastTimerKey is above that of every timer.
func LastTimerKey() TimerKey { return TimerKey{Due: math.MaxInt64} }

// Before tells whether k sorts first.
func (k TimerKey) Before(other TimerKey) bool {
	return k.Due < other.Due || k.Due == other.Due && k.Position < other.Position
}

// Next is the least key after k.
func (k TimerKey) Next() TimerKey { return TimerKey{k.Due, k.Position + 1} }

// TimerTrailer is what follows a timer's record. Only a timer that may be recalled is given its unique key.
func TimerTrailer(due int64, uniqueKey []byte) []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 12), uint64(due))
	return binary.BigEndian.AppendUint32(b, RecallHash(uniqueKey))
}

// RecallHash lets a recall pass over other timers without reading them. Only no key gives 0.
func RecallHash(uniqueKey []byte) uint32 {
	if len(uniqueKey) == 0 {
		return 0
	}
	return uint32(xxhash.Sum64(uniqueKey)) | 1
}

// Timer reads the trailer of a [Timer].
func (e Stored) Timer() (key TimerKey, recallHash uint32) {
	trailer := e.Trailer()
	return TimerKey{int64(binary.BigEndian.Uint64(trailer)), e.Position}, binary.BigEndian.Uint32(trailer[8:])
}

// AppendTimerRecalled encodes the recall of a timer.
func AppendTimerRecalled(dst []byte, topicID uint32, key TimerKey) []byte {
	be := binary.BigEndian
	return Append(dst, TimerRecalled, topicID, be.AppendUint64(be.AppendUint64(nil, uint64(key.Due)), uint64(key.Position)))
}

// RecalledTimer is the timer that a [TimerRecalled] names.
func (e Entry) RecalledTimer() TimerKey {
	payload := e.Payload()
	return TimerKey{int64(binary.BigEndian.Uint64(payload)), int64(binary.BigEndian.Uint64(payload[8:]))}
}
