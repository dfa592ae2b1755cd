package record

import (
	"math"

	"github.com/cespare/xxhash/v2"
)

// OnlyFor is the prepared position that keeps a message from all groups but one. It is negative, as no real one is.
func OnlyFor(group string) int64 { return int64(xxhash.Sum64String(group)) | math.MinInt64 }

// IsFor tells whether a group may be given the message.
func (r Record) IsFor(group string) bool {
	mark := r.PreparedPosition()
	return mark >= 0 || mark == OnlyFor(group)
}
