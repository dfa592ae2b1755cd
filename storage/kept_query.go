package storage

import (
	"cmp"
	"math"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// findKept adds kept matches to those found, which are newer. Kept messages lie in no order of time, so every run is
// searched, and where more match than fit they are not always the newest.
func (s *Store) findKept(q Query, found []record.Record) ([]record.Record, error) {
	start, end := s.Extent()
	size, newer := 0, len(found)
	for _, m := range found {
		size += len(m)
	}
search:
	for positions, err := range s.keys.Candidates(q.TopicID, index.Aside, q.Key, index.Span{Start: start, End: end, StartTime: q.From, EndTime: math.MaxInt64}) {
		if err = s.unlessExpired(err, start); err != nil {
			return nil, err
		}
		for _, position := range slices.Backward(positions) {
			m, err := s.keptMatch(&q, position)
			if err = s.unlessExpired(err, position); err != nil {
				return nil, err
			}
			if m == nil {
				continue
			}
			if size += len(m); len(found) >= q.MaxMessages || size > q.MaxBytes && len(found) > 0 {
				break search
			}
			found = append(found, m)
		}
	}
	slices.SortFunc(found[newer:], func(a, b record.Record) int {
		return cmp.Or(cmp.Compare(b.StoreTime(), a.StoreTime()), cmp.Compare(b.QueueOffset(), a.QueueOffset()))
	})
	return found, nil
}

// keptMatch returns nil unless a position holds a match, and the very copy that its queue serves.
func (s *Store) keptMatch(q *Query, position int64) (record.Record, error) {
	e, err := s.log.Entry(position)
	if err != nil || e.Kind() != entry.Kept || state.IsLiteQueue(e.Record().QueueID()) || !q.matches(e) || e.Record().StoreTime() < q.From {
		return nil, err
	}
	queue, err := s.Queue(q.TopicID, e.Record().QueueID())
	if err != nil {
		return nil, err
	}
	slots, err := queue.Slots(e.Record().QueueOffset(), make([]index.Slot, 0, 1))
	if len(slots) == 0 || slots[0].Position != position {
		return nil, err
	}
	return e.Record(), nil
}
