package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/state"
)

// highestOffset is beyond any real one, and far from overflowing.
const highestOffset = 1 << 56

type topic struct {
	*state.Topic
	name    []byte
	oldName string
	queues  map[int32]*queue

	lites    map[string]liteTopic
	lastLite int32
}

type queueName struct {
	topic string
	id    int32
}

type queue struct {
	queueName
	index   *rocketmq.Queue // nil if the source has none
	from    int64           // records below this position are from before the topic was deleted
	started bool
	next    int64
	// lostBefore is the migration's count of lost records at the queue's last message.
	lostBefore int64
}

func validQueue(id int32) bool { return id >= 0 && id < catalog.MaxQueuesPerTopic }

func (m *migration) queue(t *topic, id int32) *queue {
	q := t.queues[id]
	if q == nil {
		q = &queue{queueName: queueName{t.oldName, id}, index: m.source.Queues(t.oldName)[id]}
		if q.from = m.restarts[q.queueName]; q.index != nil {
			q.from = max(q.from, q.index.FirstPosition)
		}
		t.queues[id] = q
	}
	return q
}

func (m *migration) takeMessage(t *topic, r record.Record) {
	if phase := r.SysFlag() & record.FlagTransaction; phase != 0 && phase != record.FlagCommitted {
		return // RocketMQ puts these in no queue
	}
	if !validQueue(r.QueueID()) {
		m.loseRecord(t)
		return
	}
	q := m.queue(t, r.QueueID())
	if !q.started && m.isDeleted(q, r) {
		m.left.count("message", "from before the deletion of topic", t.oldName)
		return
	}
	offset, placed := m.place(q, r)
	if !placed {
		m.loseRecord(t)
		return
	}
	if offset > q.next {
		m.skip(t, q, offset)
	}
	q.started, q.next, q.lostBefore = true, offset, m.lostRecords
	message := m.adopted(r, t)
	if message.SysFlag&rocketmq.FlagInnerBatch == 0 {
		m.addMessage(t, q, &message, m.liteTrailer(t, r), r.StoreTime())
	} else {
		m.unwrap(t, q, message, r.StoreTime())
	}
}

func (m *migration) loseRecord(t *topic) {
	m.lostRecords++
	m.left.count("message", "with a damaged queue or offset, of topic", t.oldName)
}

func (m *migration) isDeleted(q *queue, r record.Record) bool {
	if q.index == nil {
		return r.Position() < q.from || m.source.Dispatched(r)
	}
	return r.Position() < q.from && (r.Position() < m.restarts[q.queueName] || !m.indexes(q, r.QueueOffset(), r))
}

func (m *migration) indexes(q *queue, offset int64, r record.Record) bool {
	slot := m.source.Slot(q.index, offset)
	return slot.Position == r.Position() && int(slot.Size) == len(r)
}

// place finds a record's offset. No checksum covers the one that it names, so a surprising one needs a witness.
func (m *migration) place(q *queue, r record.Record) (offset int64, placed bool) {
	const widestGap = 1 << 24 // the index spends memory on a gap
	offset = r.QueueOffset()
	gap := offset - q.next
	switch {
	case q.started && gap == 0:
		return offset, true
	case !q.started && q.index != nil && m.indexes(q, q.index.First, r):
		return q.index.First, true
	case !q.started:
		return offset, offset >= 0 && offset < highestOffset && (q.index == nil || m.indexes(q, offset, r) || m.mayFollowIndex(q, offset))
	case m.indexes(q, q.next, r):
		return q.next, true
	case gap > 0:
		return offset, gap < widestGap && (gap <= m.lostRecords-q.lostBefore || m.indexes(q, offset, r))
	case offset == 0 && (q.index == nil || m.source.Unclean && q.next >= q.index.Next):
		m.restarts[q.queueName], m.stale = r.Position(), true
		return 0, true
	}
	return 0, false
}

// mayFollowIndex tells whether an offset lies where a crash could have kept the consume queue from the disk.
func (m *migration) mayFollowIndex(q *queue, offset int64) bool {
	return offset <= q.index.Next+m.lostRecords && m.source.Slot(q.index, offset).Size == 0
}

func (m *migration) skip(t *topic, q *queue, to int64) {
	if q.started {
		m.left.note("offsets %d to %d of queue %d of topic %s, which have no intact message", q.next, to-1, q.id, t.oldName)
	}
	m.store.Add(state.AppendSkipQueue(nil, t.ID, q.id, to))
	q.next = to
}

func (m *migration) addMessage(t *topic, q *queue, message *record.Message, trailer []byte, storeTime int64) {
	if !m.stale {
		m.store.AddRecord(entry.Message, t.ID, message, trailer, q.next, storeTime)
	}
	q.next++
	m.counts.Messages++
}

// unwrap stores each item of a batch that a topic with queue.type=BatchCQ kept as one record.
func (m *migration) unwrap(t *topic, q *queue, message record.Message, storeTime int64) {
	const flagNeedsUnwrapping = 0x40
	message.SysFlag &^= rocketmq.FlagInnerBatch | flagNeedsUnwrapping
	for rest := message.Body; len(rest) > 0; {
		item, after, err := record.CutBatchItem(rest)
		if err != nil || len(item.Properties) > record.MaxPropertiesSize {
			m.Gap(rocketmq.Gap{File: "a batch in topic " + t.oldName, Size: int64(len(rest))})
			return
		}
		message.Flag, message.Body, message.Properties, rest = item.Flag, item.Body, item.Properties, after
		m.addMessage(t, q, &message, nil, storeTime)
	}
}

// endQueues moves each queue on to where it ended in the source, so that no offset is used twice.
func (m *migration) endQueues() {
	for _, name := range sortedKeys(m.topics) {
		t, indexes := m.topics[name], m.source.Queues(name)
		for _, id := range slices.Sorted(maps.Keys(indexes)) {
			if !validQueue(id) {
				continue
			}
			if q := m.queue(t, id); indexes[id].Next > q.next {
				m.skip(t, q, indexes[id].Next)
			}
		}
	}
	// Of a queue with neither messages nor an index, only its consumers know.
	for key, offsets := range m.source.Offsets {
		name, _, _ := strings.Cut(key, "@")
		for id, offset := range offsets {
			if t := m.topics[name]; t != nil && validQueue(id) && offset < highestOffset {
				if q := m.queue(t, id); !q.started && q.index == nil && offset > q.next {
					m.skip(t, q, offset)
				}
			}
		}
	}
}
