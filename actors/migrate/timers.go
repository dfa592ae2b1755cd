package migrate

import (
	"math"
	"time"

	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/rocketmq"
)

// wheelPrecision is RocketMQ's usual timerPrecisionMs. A timer is due within that long after the time of its slot.
const wheelPrecision = 1000

// timers is what the log says of the delayed messages that RocketMQ's tables call pending.
type timers struct {
	earliest int64 // none of them can have fired before this time
	ended    map[identity]int
	recalled map[recall]bool
}

type recall struct {
	key      string
	slotTime int64
}

func newTimers() timers {
	return timers{earliest: math.MaxInt64, ended: map[identity]int{}, recalled: map[recall]bool{}}
}

func delayedIdentity(r record.Record, topic []byte) identity {
	return identify(r, topic, int64(r.ReconsumeTimes()))
}

func timerIdentity(r record.Record, topic []byte, rolls int64) identity {
	return identify(r, topic, int64(r.ReconsumeTimes()), number(r, rocketmq.PropertySlotTime), rolls)
}

func (m *migration) parkDelayed(r record.Record) {
	if r.QueueID() >= 0 && r.QueueOffset() >= m.source.DelayOffsets[r.QueueID()+1] {
		m.timers.earliest = min(m.timers.earliest, m.delayedDue(r))
		m.waiting.Add(r)
	}
}

// delayedDue prefers the time in the consume queue, which does not depend on this broker's delay levels.
func (m *migration) delayedDue(r record.Record) int64 {
	slot := m.source.Slot(m.source.Queues(rocketmq.DelayTopic)[r.QueueID()], r.QueueOffset())
	if slot.Position == r.Position() && slot.Tag >= r.StoreTime() && slot.Size > 0 {
		return slot.Tag
	}
	return timer.LevelDue(m.Config, int64(r.QueueID())+1, time.UnixMilli(r.StoreTime()))
}

func (m *migration) parkTimer(r record.Record) {
	wheel, slotTime := m.source.Wheel, number(r, rocketmq.PropertySlotTime)
	if r.QueueOffset() < wheel.Enqueued && slotTime < wheel.FiredBelow {
		return
	}
	if key := r.Properties().Get(rocketmq.PropertyRecalls); key != nil {
		m.timers.recalled[recall{string(key), slotTime}] = true
		return
	}
	if isReviveTopic(realTopic(r)) {
		m.notePop(r)
		return
	}
	if rolls := number(r, rocketmq.PropertyRolls); rolls > 0 {
		m.timers.ended[timerIdentity(r, realTopic(r), rolls-1)]++
	}
	m.timers.earliest = min(m.timers.earliest, slotTime)
	m.waiting.Add(r)
}

// noteFired looks out for messages that were delivered after RocketMQ last saved how far it had got.
func (m *migration) noteFired(r record.Record) {
	if r.StoreTime() < m.timers.earliest {
		return
	}
	if r.Properties().Get(rocketmq.PropertySlotTime) != nil {
		m.timers.ended[timerIdentity(r, r.Topic(), number(r, rocketmq.PropertyRolls))]++
	}
	// A delay level's copy still names its topic.
	if string(realTopic(r)) == string(r.Topic()) {
		m.timers.ended[delayedIdentity(r, r.Topic())]++
	}
}

func (t *timers) end(id identity) bool {
	if t.ended[id] == 0 {
		return false
	}
	t.ended[id]--
	return true
}

func (m *migration) unparkTimer(r record.Record) {
	var due int64
	if string(r.Topic()) == rocketmq.DelayTopic {
		if m.timers.end(delayedIdentity(r, realTopic(r))) {
			return
		}
		due = m.delayedDue(r)
	} else {
		if m.timers.end(timerIdentity(r, realTopic(r), number(r, rocketmq.PropertyRolls))) || m.timers.isRecalled(r) {
			return
		}
		due = wheelDue(r)
	}
	if t, message := m.released(r, "delayed message"); t != nil {
		m.store.Add(timer.AppendParked(nil, t.Topic, message, min(max(due, 1), math.MaxInt64/2)))
		m.counts.Timers++
	}
}

// isRecalled also knows the form without a topic, from before 5.3.2.
func (t *timers) isRecalled(r record.Record) bool {
	key, slotTime := string(r.Properties().Get(record.PropertyUniqKey)), number(r, rocketmq.PropertySlotTime)
	return t.recalled[recall{string(realTopic(r)) + "+" + key, slotTime}] || t.recalled[recall{key, slotTime}]
}

func wheelDue(r record.Record) int64 {
	slotTime := number(r, rocketmq.PropertySlotTime)
	if asked := number(r, timer.PropertyDeliverAt); asked > slotTime && asked <= slotTime+wheelPrecision {
		return asked
	}
	return slotTime + wheelPrecision
}
