package record

import "encoding/binary"

// SetReconsumeTimes changes the count of failed deliveries in a copy that is about to be delivered.
func (r Record) SetReconsumeTimes(n int32) { binary.BigEndian.PutUint32(r[r.bodyAt()-16:], uint32(n)) }
