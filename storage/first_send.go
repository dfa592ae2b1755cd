package storage

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
)

// FirstSend returns the message with an [entry.SendKey] that was stored with an [entry.SendMark] at or after a time,
// and its receipt. The message is nil if there is none.
func (s *Store) FirstSend(topicID uint32, sendKey []byte, since int64) (record.Record, map[string]string, error) {
	start, end := s.Extent()
	for positions, err := range s.keys.Candidates(topicID, index.Aside, sendKey, index.Span{Start: start, End: end, StartTime: since, EndTime: math.MaxInt64}) {
		if err != nil {
			return nil, nil, s.unlessExpired(err, start)
		}
		for _, position := range slices.Backward(positions) {
			mark, err := s.log.Entry(position)
			if err != nil {
				return nil, nil, s.unlessExpired(err, position)
			}
			if mark.Kind() != entry.SendMark || mark.TopicID() != topicID || !bytes.Equal(mark.MarkedKey(), sendKey) {
				continue
			}
			size, receipt := mark.MarkedSend()
			first := make(entry.Entry, size)
			if err := s.EntryInto(first, position-size); err != nil {
				return nil, nil, s.unlessExpired(s.unlessRepaired(err), position)
			}
			if !first.Kind().HasRecord() || first.Record().StoreTime() < since {
				return nil, nil, nil
			}
			return first.Record(), receipt, nil
		}
	}
	return nil, nil, nil
}

// unlessRepaired drops the error of a read that no index led to, and so may have met the middle of a void.
func (s *Store) unlessRepaired(err error) error {
	if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged && s.repaired {
		return nil
	}
	return err
}
