package commitlog

import (
	"sync/atomic"
	"time"
)

const (
	// denseSpan is how far apart the entries of one read may lie for it to be cheaper to fetch all between them.
	// The queues of a backlog are interleaved, so their readers usually want those bytes too.
	denseSpan = 2 << 20

	stretchSize    = 1 << 20 // Linux takes no more in one piece of advice on common disks
	stretchesAhead = 4
)

// askedFor remembers the stretches that were looked after in the current second, so that each reader of a backlog
// does not ask again. A slot holds the second and the stretch's number.
type askedFor [64]atomic.Uint64

func (a *askedFor) isNew(stretch, second int64) bool {
	slot, mark := &a[stretch%int64(len(a))], uint64(second)<<44|uint64(stretch)
	return slot.Load() != mark && slot.Swap(mark) != mark
}

// readAhead has the kernel fetch the log from one position to somewhat past another. Its own read-ahead sees only
// scattered reads.
func (l *Log) readAhead(first, last int64) {
	second := time.Now().Unix()
	for stretch := first / stretchSize; stretch <= last/stretchSize+stretchesAhead; stretch++ {
		if !l.asked.isNew(stretch, second) {
			continue
		}
		if s, end, err := l.find(stretch * stretchSize); err == nil {
			s.prefetch(stretch*stretchSize, min((stretch+1)*stretchSize, end))
		}
	}
}

func (s *segment) prefetch(from, to int64) {
	const alignment = 64 << 10
	s.mu.RLock()
	defer s.mu.RUnlock()
	from, to = (from-s.start)&^(alignment-1), min(to-s.start, s.capacity)
	if s.mapping != nil && from < to && !s.mapping.Resident(to-1) {
		s.mapping.Prefetch(from, to-from)
	}
}
