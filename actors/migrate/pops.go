package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/state"
)

// RocketMQ brings an unacked message back as a copy in a retry topic of the group and topic. Here the message itself is
// delivered again, so both the pops that await their ack and the copies that await their pop become unacked deliveries.

// delivery is one message of one pop.
type delivery struct {
	group string
	queueName
	offset, poppedAt int64
}

// popState may hear of an ack first, since RocketMQ sends both through its timer wheel.
type popState struct {
	visibleAt     int64
	popped, acked bool
}

func (m *migration) noteRevive(r record.Record) {
	// Unlike other offsets, this one names the last record that is done with.
	if done, ok := m.source.Offset(string(r.Topic()), rocketmq.ReviveGroup, r.QueueID()); !ok || r.QueueOffset() > done {
		m.notePop(r)
	}
}

func (m *migration) notePop(r record.Record) {
	note, err := rocketmq.ReadPopNote(r)
	if err != nil {
		m.left.count("record", "of a pop or an ack that cannot be read", "")
		return
	}
	for _, offset := range note.Offsets {
		d := delivery{note.Group, queueName{note.Topic, note.QueueID}, offset, note.PoppedAt}
		s := m.pops[d]
		if s.acked = s.acked || note.Ack; !note.Ack {
			s.popped, s.visibleAt = true, note.VisibleAt
		}
		m.pops[d] = s
	}
}

type unacked struct {
	visibleAt int64
	retries   int32 // as in [state.Delivery]
}

type unackedTable map[state.Cursor]map[int64]unacked

func (u unackedTable) add(c state.Cursor, offset int64, d unacked) {
	if u[c] == nil {
		u[c] = map[int64]unacked{}
	}
	old := u[c][offset]
	u[c][offset] = unacked{max(old.visibleAt, d.visibleAt), max(old.retries, d.retries)}
}

func (m *migration) restorePops() error {
	table := unackedTable{}
	for d, s := range m.pops {
		t := m.topics[d.topic]
		if !s.popped || s.acked || t == nil || !validQueue(d.id) {
			continue
		}
		origin := m.retriedTopic(d.topic, d.group)
		if origin == nil {
			table.add(state.Cursor{Group: d.group, TopicID: t.ID, QueueID: d.id}, d.offset, unacked{visibleAt: s.visibleAt})
		} else if err := m.traceCopy(table, d, origin, s); err != nil {
			return err
		}
	}
	for _, name := range sortedKeys(m.topics) {
		if err := m.restoreRetries(table, name); err != nil {
			return err
		}
	}
	for cursor, deliveries := range table {
		m.hold(cursor, deliveries)
	}
	return nil
}

// retriedTopic returns the topic whose unacked messages a group gets again through another, or nil.
func (m *migration) retriedTopic(name, group string) *topic {
	rest, ok := strings.CutPrefix(name, remoting.RetryPrefix+group)
	if !ok || rest == "" || rest[0] != '_' && rest[0] != '+' {
		return nil
	}
	return m.topics[rest[1:]]
}

// retryingGroup tells whose retry topic for pops a topic is. Both names may hold the separator, so offsets decide first.
func (m *migration) retryingGroup(name string) (group string, ok bool) {
	rest, isRetry := strings.CutPrefix(name, remoting.RetryPrefix)
	for i := 0; isRetry && i < len(rest); i++ {
		if candidate := rest[:i]; m.groups[candidate] && m.retriedTopic(name, candidate) != nil {
			if m.source.Offsets[name+"@"+candidate] != nil {
				return candidate, true
			}
			group, ok = candidate, !m.groups[rest]
		}
	}
	return group, ok
}

func (m *migration) restoreRetries(table unackedTable, name string) error {
	group, ok := m.retryingGroup(name)
	if !ok {
		return nil
	}
	t, origin := m.topics[name], m.retriedTopic(name, group)
	for id := range t.queues {
		copies, err := m.store.Queue(t.ID, id)
		if err != nil {
			return err
		}
		from, _ := m.source.Offset(name, group, id)
		for offset := max(from, copies.Min); offset < copies.Next; offset++ {
			if err := m.traceCopy(table, delivery{group: group, queueName: queueName{name, id}, offset: offset}, origin, popState{}); err != nil {
				return err
			}
		}
		// They would count as the group's lag for ever.
		m.store.Add(state.AppendOffsets(nil, []state.Commit{{Group: group, TopicID: t.ID, QueueID: id, Offset: copies.Next}}))
	}
	return nil
}

// traceCopy finds the message that one in a retry topic is a copy of.
func (m *migration) traceCopy(table unackedTable, d delivery, origin *topic, s popState) error {
	const mostRetries = 64
	t := m.topics[d.topic]
	copies, err := m.store.Queue(t.ID, d.id)
	if err != nil {
		return err
	}
	copied, err := copies.MessageAt(d.offset)
	if err != nil || copied == nil || copied.QueueOffset() != d.offset {
		return err
	}
	first, err := m.findTwin(origin, copied)
	if err != nil {
		return err
	}
	if first == nil {
		m.left.count("redelivery", "of a popped message that has expired or has no UNIQ_KEY; its copy can be pulled from topic", t.Name)
		return m.interrupted()
	}
	retries := int64(copied.ReconsumeTimes()) - int64(first.ReconsumeTimes())
	if !s.popped {
		retries-- // the copy already counts the delivery to come
	}
	table.add(state.Cursor{Group: d.group, TopicID: origin.ID, QueueID: first.QueueID()}, first.QueueOffset(),
		unacked{s.visibleAt, int32(min(max(retries, 0), mostRetries))})
	return m.interrupted()
}

// hold replays the pops that leave a cursor with the deliveries. They are dated before any receipt, so that a consumer
// which outlives the move can still ack.
func (m *migration) hold(c state.Cursor, deliveries map[int64]unacked) {
	const longAgo, offsetsPerEntry = 1, 8 << 10
	next := m.store.Pops.At(c).Next
	if !m.groups[c.Group] || next == state.NoOffset {
		return // it starts anew
	}
	// The cursor has yet to reach the others.
	maps.DeleteFunc(deliveries, func(offset int64, _ unacked) bool { return offset < 0 || offset >= next })
	pop := func(g state.Grant) {
		g.QueueID, g.Seen, g.Next = c.QueueID, next, next
		m.store.Add(state.AppendPop(nil, &state.Pop{Group: c.Group, TopicID: c.TopicID, PoppedAt: longAgo, VisibleAt: longAgo, Grants: []state.Grant{g}}))
	}
	var scratch varint.Writer
	for offsets := range slices.Chunk(slices.Sorted(maps.Keys(deliveries)), offsetsPerEntry) {
		pop(state.Grant{Fresh: offsets})
		for round, again := int32(0), slices.Clone(offsets); ; round++ {
			if again = slices.DeleteFunc(again, func(offset int64) bool { return deliveries[offset].retries <= round }); len(again) == 0 {
				break
			}
			pop(state.Grant{Again: again})
		}
		for _, offset := range offsets {
			if visibleAt := deliveries[offset].visibleAt; visibleAt > longAgo {
				m.store.Add(state.AppendPopExtend(nil, &scratch, c, longAgo, offset, visibleAt, false))
			}
		}
	}
	m.counts.Unacked += int64(len(deliveries))
}
