package storage

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const timerDir = "timers"

// ErrTimerRemoved means that the log no longer has a timer where the index says.
var ErrTimerRemoved = errors.New("a repair has removed it from the log")

type timerIndex = index.Timers

func (s *Store) openTimers(o index.Options) (err error) {
	if s.timers, err = index.OpenTimers(o, s.path(timerDir)); err == nil {
		s.indexes = append(s.indexes, s.timers)
	}
	return err
}

// ReadTimers visits the entries of timers in turn, each valid only during its visit. It stops at the first
// that cannot be read, and returns how many it has visited.
func (s *Store) ReadTimers(timers []index.Timer, visit func(entry.Entry)) (read int, err error) {
	if len(timers) == 0 {
		return 0, nil
	}
	var e entry.Entry
	err = s.log.Read(timers[0].Position, timers[len(timers)-1].Position, func(r *commitlog.Reader) error {
		for _, t := range timers {
			e = slices.Grow(e[:0], int(t.Size))[:t.Size]
			if err := r.Into(e, t.Position); err != nil {
				return err
			}
			if e.Kind() != entry.Timer {
				return ErrTimerRemoved
			}
			visit(e)
			read++
		}
		return nil
	})
	return read, err
}

// FindTimers returns a topic's timers that have a due time and a unique key and were not passed, recalled or not.
func (s *Store) FindTimers(topicID uint32, due int64, uniqueKey []byte) (found []entry.TimerKey, err error) {
	view, hash, buf := s.Timers.View(), entry.RecallHash(uniqueKey), make([]index.Timer, timersPerRead)
	var candidates []index.Timer
	for _, run := range s.timers.Runs(0, view.End-1) {
		// Few runs have a timer at that time, so the first read is short.
		for from, size := (entry.TimerKey{Due: due}), 1; from.Due == due; size = len(buf) {
			timers, err := s.readTimerRun(run, index.Scheduled, from, buf[:size])
			if err != nil {
				return nil, err
			}
			from = entry.LastTimerKey()
			for _, t := range timers {
				if from = t.Next(); t.RecallHash == hash && t.Due == due && t.TopicID == topicID && !view.Passed.Covers(t.TimerKey) {
					candidates = append(candidates, t)
				}
			}
		}
	}
	_, err = s.ReadTimers(candidates, func(e entry.Entry) {
		if message := e.Record(); bytes.Equal(message.Properties().Get(record.PropertyUniqKey), uniqueKey) {
			found = append(found, entry.TimerKey{Due: due, Position: message.Position()})
		}
	})
	return found, err
}

// TimerRecalled tells whether a timer's recall is in the log, looking no further back than it must to cover a position.
func (s *Store) TimerRecalled(key entry.TimerKey, since int64) (bool, error) {
	var buf [1]index.Timer
	for _, run := range s.timers.Runs(since, state.WholeLog-1) {
		if found, err := s.readTimerRun(run, index.Recalled, key, buf[:]); err != nil || len(found) > 0 && found[0].TimerKey == key {
			return err == nil, err
		}
	}
	return false, nil
}

// readTimerRun takes a run that has just expired for an empty one, since its pending timers were appended again.
func (s *Store) readTimerRun(run *index.TimerRun, list index.TimerList, from entry.TimerKey, buf []index.Timer) ([]index.Timer, error) {
	timers, err := index.ReadTimers(run, list, from, buf)
	if err != nil && run.End <= s.log.Start() {
		return nil, nil
	}
	return timers, err
}
