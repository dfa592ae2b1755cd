package timer

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// One append takes this many timers or bytes, but at least one timer of any size.
	batchTimers = 8 << 10
	batchBytes  = 2 << 20
	// maxAside is how many unreadable timers are stepped over before all are made to wait for the disk.
	maxAside = 1024
)

// mover builds the appends that turn timers into messages or copies. Each is valid until the next is built.
type mover struct {
	store *storage.Store
	log   zerolog.Logger

	timers  []index.Timer
	passed  state.TimersPassed
	entries []byte
}

// fire returns the next append of timers that are due, or nil.
func (m *mover) fire(scan *storage.TimerScan, now int64) ([]byte, error) {
	if found, err := m.choose(scan, now); err != nil || !found {
		if err == nil && scan.Aside() == 0 && (scan.View.Miscounted || scan.NextDue == never && scan.View.Pending > 0) {
			return m.recount()
		}
		return nil, err
	}
	// Messages stay out of the disk's reserve, as those of producers do.
	if err := m.store.CheckRoom(); err != nil {
		return nil, err
	}
	return m.move(scan, func(topic *state.Topic, e entry.Entry) {
		m.entries = topic.AppendMessage(m.entries, e.Record().Message())
	}, func(timer index.Timer, err error) error {
		if scan.Aside() >= maxAside {
			return err
		}
		m.report(timer, err).Msg("a timer cannot be read, and will be tried again")
		scan.SetAside(state.Stretch{Start: timer.Position, End: timer.Position + int64(timer.Size)})
		return nil
	})
}

// carry returns the next append of copies, or nil when the scan has no timer left.
func (m *mover) carry(scan *storage.TimerScan) ([]byte, error) {
	if found, err := m.choose(scan, never); err != nil || !found {
		return nil, err
	}
	return m.move(scan, func(topic *state.Topic, e entry.Entry) {
		message := e.Record().Message()
		m.entries = entry.AppendRecord(m.entries, entry.Timer, topic.ID, &message, nil, e.Trailer())
	}, func(_ index.Timer, err error) error { return err })
}

// choose selects the next batch, and tells whether there is anything to pass, if only recalled timers.
func (m *mover) choose(scan *storage.TimerScan, dueBy int64) (found bool, err error) {
	m.timers = m.timers[:0]
	count, size := 0, 0
	for timer, err := range scan.Walk(dueBy) {
		if err != nil {
			return false, err
		}
		if !timer.Recalled && m.store.Topics.WithID(timer.TopicID) != nil {
			m.timers, size = append(m.timers, timer.Timer), size+int(timer.Size)
		}
		if m.passed.Through, count = timer.TimerKey, count+1; count == batchTimers || size >= batchBytes {
			break
		}
	}
	if count == 0 && cap(m.entries) > batchBytes/8 {
		m.entries = nil
	}
	return count > 0, nil
}

// move encodes the chosen timers and the mark that passes them. Those that are damaged are dropped.
func (m *mover) move(scan *storage.TimerScan, encode func(*state.Topic, entry.Entry), unreadable func(index.Timer, error) error) ([]byte, error) {
	m.entries, m.passed.Counts = m.entries[:0], map[uint32]int64{}
	for rest := m.timers; len(rest) > 0; rest = rest[1:] {
		read, err := m.store.ReadTimers(rest, func(e entry.Entry) {
			if topic := m.store.Topics.WithID(e.TopicID()); topic != nil {
				encode(topic, e)
				m.passed.Counts[topic.ID]++
			}
		})
		if err == nil {
			break
		}
		rest = rest[read:]
		if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged || errors.Is(err, storage.ErrTimerRemoved) {
			m.report(rest[0], err).Msg("a damaged timer is lost")
			m.passed.Counts[rest[0].TopicID]++
		} else if err := unreadable(rest[0], err); err != nil {
			return nil, fmt.Errorf("reading the timer at log position %d: %w", rest[0].Position, err)
		}
	}
	m.passed.Stretches = scan.Stretches()
	m.entries = m.passed.Append(m.entries)
	return m.entries, nil
}

func (m *mover) report(timer index.Timer, cause error) *zerolog.Event {
	event := m.log.Error().Err(cause).Int64("position", timer.Position).Time("due", time.UnixMilli(timer.Due))
	if topic := m.store.Topics.WithID(timer.TopicID); topic != nil {
		event = event.Str("topic", topic.Name)
	}
	return event
}

// recount returns the append that makes the counts agree with the index, from which timers have gone or may have.
func (m *mover) recount() ([]byte, error) {
	surplus, view := m.store.Timers.ByTopic()
	missing := view.Pending
	err := eachPending(m.store, view.End, func(timer index.Timer) bool {
		surplus[timer.TopicID]--
		missing--
		return true
	})
	maps.DeleteFunc(surplus, func(_ uint32, count int64) bool { return count == 0 })
	if err != nil || len(surplus) == 0 && !view.Miscounted {
		return nil, err
	}
	if missing > 0 {
		m.log.Error().Int64("timers", missing).Msg("damaged timers are lost: a repair has removed them from the log")
	}
	return (&state.TimersPassed{Counts: surplus}).Append(nil), nil
}
