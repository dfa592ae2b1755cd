package storage

import (
	"bytes"
	"errors"
	"slices"
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
)

// Query asks for the messages of a topic that have a key and were stored in a span of time.
type Query struct {
	TopicID               uint32
	Kind                  index.KeyKind
	Key                   []byte
	From, To              int64 // epoch milliseconds, both included
	MaxMessages, MaxBytes int
}

// Find returns the newest exact matches, oldest first.
func (s *Store) Find(q Query) (found []record.Record, err error) {
	if found, err = s.findOriginals(q); err == nil && len(found) < q.MaxMessages && s.Retention.Keeps(q.TopicID) {
		found, err = s.findKept(q, found)
	}
	slices.Reverse(found)
	return found, err
}

// findOriginals returns the newest first.
func (s *Store) findOriginals(q Query) (found []record.Record, err error) {
	start, end := s.Extent()
	size := 0
	for positions, err := range s.keys.Candidates(q.TopicID, q.Kind, q.Key, index.Span{Start: start, End: end, StartTime: q.From, EndTime: q.To}) {
		if errors.Is(err, commitlog.ErrGone) && s.log.Start() > start {
			break
		}
		if err != nil {
			return nil, err
		}
		for _, position := range slices.Backward(s.storedBy(positions, q.To, end)) {
			e, err := s.log.Entry(position)
			if err == nil && e.Kind() != entry.Message {
				continue // another key has the same hash
			}
			if position < s.log.Start() || err == nil && e.Record().StoreTime() < q.From {
				return found, nil
			}
			if err != nil {
				return nil, err
			}
			if !q.matches(e) || s.Trimmed(e) {
				continue
			}
			if size += len(e); size > q.MaxBytes && len(found) > 0 {
				return found, nil
			}
			if found = append(found, e.Record()); len(found) >= q.MaxMessages {
				return found, nil
			}
		}
	}
	return found, nil
}

// storedBy cuts ascending positions at a time and at the visible end. Bisecting spares a common key many reads.
func (s *Store) storedBy(positions []int64, epochMillis, end int64) []int64 {
	const fewEnoughToRead = 8
	return positions[:sort.Search(len(positions), func(i int) bool {
		if positions[i] >= end || len(positions) <= fewEnoughToRead {
			return positions[i] >= end
		}
		e, err := s.log.Entry(positions[i])
		return err == nil && e.Kind() == entry.Message && e.Record().StoreTime() > epochMillis
	})]
}

func (q *Query) matches(e entry.Entry) bool {
	if e.TopicID() != q.TopicID || e.Record().StoreTime() > q.To {
		return false
	}
	for kind, key := range index.KeysOf(e.Record().Properties()) {
		if kind == q.Kind && bytes.Equal(key, q.Key) {
			return true
		}
	}
	return false
}
