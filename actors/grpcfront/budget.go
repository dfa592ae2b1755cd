package grpcfront

import (
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/netio"
)

// MinCallCharge is what a call counts for in its budget besides its request: a goroutine and a stream.
const MinCallCharge = 8 << 10

// expansionsAtOnce bounds by how many bodies compressed sends can pass their budget.
const expansionsAtOnce = 4

// budget is bytes that all calls of a kind share.
type budget struct {
	what  string
	limit int64
	used  atomic.Int64
}

func (s *Service) sizeBudgets() {
	bytes := s.Broker.Config().MaxInFlightBytes
	s.sends.what, s.sends.limit = "sends", bytes
	s.receives.what, s.receives.limit = "receives and streams", 2*bytes
	s.control.what, s.control.limit = "calls", bytes/3
	s.replies.limit = max(bytes/2, netio.MinBufferBudget)
	s.expanding = make(chan struct{}, expansionsAtOnce)
}

// take always has room for one, however small the budget.
func (b *budget) take(bytes int) bool {
	if after := b.used.Add(int64(bytes)); after <= b.limit || after == int64(bytes) {
		return true
	}
	b.give(bytes)
	return false
}

// overdraw is for bytes that exist already.
func (b *budget) overdraw(bytes int) { b.used.Add(int64(bytes)) }

// isOverdrawnBeside leaves out a call's own bytes, so that there is room for one here too.
func (b *budget) isOverdrawnBeside(own int) bool { return b.used.Load()-int64(own) > b.limit }

func (b *budget) give(bytes int) { b.used.Add(-int64(bytes)) }

func (b *budget) full() error {
	return refuse(mqv2.Code_TOO_MANY_REQUESTS, "too many %s in flight: they take the %d bytes that maxInFlightBytes allows them; try again", b.what, b.limit)
}
