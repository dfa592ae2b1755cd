// Package timer holds messages back until they are due.
//
// A delayed message is parked in the log, and an index sorts the parked ones by due time. Firing appends the
// real messages together with a mark that passes their timers, so a crash leaves both or neither.
package timer

import (
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// Timers is a broker's timers. It is safe for concurrent use.
type Timers struct {
	broker *broker.Broker
	actor  *supervise.Ref
	churn  churn
}

// Start starts the actor that fires timers, and has the broker park the messages that ask for a delay.
func Start(b *broker.Broker) *Timers {
	t := &Timers{broker: b}
	t.actor = decider.Spawn(b.Tree, b.Journal, "timers", entry.KindSet(0).With(entry.Timer), func(ctx *decider.Context) decider.Core {
		return newCore(ctx, b.Log)
	})
	b.AddRule(t.park, Properties()...)
	return t
}

// Stop ends firing. What is due meanwhile fires after the next start.
func (t *Timers) Stop() { t.actor.Stop() }

// Pending counts the timers that are still to fire. It does not block.
func (t *Timers) Pending() int64 { return t.broker.Journal.Store().Timers.View().Pending }

// Upcoming is a pending timer, without its body.
type Upcoming struct {
	Due       time.Time
	Topic     string
	QueueID   int32
	UniqueKey string
	BodySize  int
	Position  int64 // of the parked message
}

// Next lists the timers that fire next, up to a count.
func (t *Timers) Next(count int) ([]Upcoming, error) {
	return upcoming(t.broker.Journal.Store().Store, count)
}

func upcoming(store *storage.Store, count int) (next []Upcoming, err error) {
	var timers []index.Timer
	err = eachPending(store, state.WholeLog, func(timer index.Timer) bool {
		timers = append(timers, timer)
		return len(timers) < count
	})
	if err != nil || count <= 0 {
		return nil, err
	}
	_, err = store.ReadTimers(timers, func(e entry.Entry) {
		m := e.Record()
		next = append(next, Upcoming{
			Due: time.UnixMilli(timers[len(next)].Due), Topic: string(m.Topic()), QueueID: m.QueueID(),
			UniqueKey: string(m.Properties().Get(record.PropertyUniqKey)), BodySize: len(m.Body()), Position: m.Position(),
		})
	})
	return next, err
}

// eachPending visits the timers stored below a position that are still to fire, until visit returns false.
func eachPending(store *storage.Store, below int64, visit func(index.Timer) bool) error {
	for timer, err := range store.ScanTimers(below).Walk(never) {
		if err != nil || !timer.Recalled && store.Topics.WithID(timer.TopicID) != nil && !visit(timer.Timer) {
			return err
		}
	}
	return nil
}
