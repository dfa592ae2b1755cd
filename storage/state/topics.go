package state

import (
	"slices"
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Topic is a topic's settings at one time. It never changes; an update replaces it.
type Topic struct {
	remoting.TopicConfig
	ID uint32 // a topic that is deleted and made again gets another
}

// AppendMessage encodes a message that the broker itself puts in the topic, in another queue if its own is gone.
// Its properties must be within [record.MaxPropertiesSize].
func (t *Topic) AppendMessage(dst []byte, m record.Message) []byte {
	m.Topic, m.QueueID = []byte(t.Name), m.QueueID%max(t.Queues(), 1)
	return entry.AppendRecord(dst, entry.Message, t.ID, &m, m.Properties.Get(record.PropertyTags), t.LiteTrailer(m.Properties))
}

// LiteTrailer is nil unless the topic is a parent and the properties name a lite topic.
func (t *Topic) LiteTrailer(properties record.Properties) []byte {
	if !t.HasLiteTopics() {
		return nil
	}
	if name := properties.Get(remoting.PropertyLiteTopic); name != nil && remoting.CheckLiteTopicName(name) == nil {
		return entry.LiteTrailer(name)
	}
	return nil
}

// Queue is how far a queue reaches.
type Queue struct {
	Next         int64 // the offset of the next message
	LastPosition int64
	// Min was the first offset when the log last held MinPosition. The store moves both on after expiry, and a trim raises Min.
	Min, MinPosition int64
}

// TopicChange is what one batch did to a topic.
type TopicChange struct {
	Name            string
	ID              uint32
	Queues          []int32 // that got messages
	Messages, Bytes int64   // that they got
	Redefined       bool    // it was made, changed or deleted
}

// AppendPutTopic encodes an entry that makes a topic, or, if replace is set, changes one that exists.
func AppendPutTopic(dst []byte, config remoting.TopicConfig, replace bool) []byte {
	var w varint.Writer
	w.Int(boolInt(replace))
	saveTopicConfig(&w, &config)
	return entry.Append(dst, entry.PutTopic, 0, w)
}

// AppendDeleteTopic encodes an entry that removes a topic and all that the tables know of it.
func AppendDeleteTopic(dst []byte, topicID uint32) []byte {
	return entry.Append(dst, entry.DeleteTopic, topicID, nil)
}

type topicRow struct {
	topic     *Topic
	queues    []Queue // up to the last that has had a message
	changedAt int     // its place in the batch's changes, if it is there
}

// Topics is the table of topics and their queues.
type Topics struct {
	state      *State
	byName     map[string]*topicRow
	byID       map[uint32]*topicRow
	lastID     uint32
	queueCount int
	revision   atomic.Uint64

	batchAt int64
	changed []TopicChange
	parked  Parked
}

func newTopics(s *State) *Topics {
	return &Topics{state: s, byName: map[string]*topicRow{}, byID: map[uint32]*topicRow{}}
}

// Named returns a topic, or nil.
func (t *Topics) Named(name string) *Topic {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.byName[name].orNil()
}

// Revision moves on whenever a topic is made, changed or deleted. It takes no lock, so it does not wait for a batch.
func (t *Topics) Revision() uint64 { return t.revision.Load() }

// WithID returns a topic, or nil.
func (t *Topics) WithID(id uint32) *Topic {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.byID[id].orNil()
}

func (row *topicRow) orNil() *Topic {
	if row == nil {
		return nil
	}
	return row.topic
}

// All lists the topics in no order.
func (t *Topics) All() []*Topic {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	all := make([]*Topic, 0, len(t.byID))
	for _, row := range t.byID {
		all = append(all, row.topic)
	}
	return all
}

// Count counts the topics and their queues.
func (t *Topics) Count() (topics, queues int) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return len(t.byID), t.queueCount
}

// Queue returns a queue's extent, which is zero for one that has never had a message.
func (t *Topics) Queue(topicID uint32, queueID int32) Queue {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if q := t.queue(topicID, queueID); q != nil {
		return *q
	}
	return Queue{}
}

// QueueIDs lists a topic's queues up to the last that has had a message, which its settings may no longer count.
func (t *Topics) QueueIDs(topicID uint32) (ids []int32) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if row := t.byID[topicID]; row != nil {
		for id := range row.queues {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// RaiseMin remembers a queue's first offset after expiry. That follows from the log's start, so it needs no entry.
func (t *Topics) RaiseMin(topicID uint32, queueID int32, offset, position int64) {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	if q := t.queue(topicID, queueID); q != nil && position > q.MinPosition {
		q.Min, q.MinPosition = max(q.Min, offset), position
	}
}

// Parked counts messages that were stored outside any queue.
type Parked struct{ Timers, Halves int64 }

// LastParked counts those of the last batch.
func (t *Topics) LastParked() Parked {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.parked
}

func (t *Topics) queue(topicID uint32, queueID int32) *Queue {
	if row := t.byID[topicID]; row != nil && queueID >= 0 && int(queueID) < len(row.queues) {
		return &row.queues[queueID]
	}
	if IsLiteQueue(queueID) {
		return t.state.Lites.queue(topicID, queueID)
	}
	return nil
}

func (t *Topics) beginBatch(position int64) {
	t.batchAt, t.changed, t.parked = position, t.changed[:0], Parked{}
}

func (t *Topics) noteChange(row *topicRow) *TopicChange {
	if row.changedAt >= len(t.changed) || t.changed[row.changedAt].ID != row.topic.ID {
		row.changedAt = len(t.changed)
		t.changed = slices.Grow(t.changed, 1)[:row.changedAt+1]
		change := &t.changed[row.changedAt]
		*change = TopicChange{Name: row.topic.Name, ID: row.topic.ID, Queues: change.Queues[:0]}
	}
	return &t.changed[row.changedAt]
}

func (t *Topics) noteRedefined(row *topicRow) {
	t.noteChange(row).Redefined = true
	t.revision.Add(1)
}

func (t *Topics) kinds() []entry.Kind {
	return []entry.Kind{entry.Message, entry.Timer, entry.Half, entry.PutTopic, entry.DeleteTopic, entry.SkipQueue}
}

func (t *Topics) apply(e entry.Stored) error {
	switch e.Kind() {
	case entry.Timer:
		t.parked.Timers++
		return nil
	case entry.Half:
		t.parked.Halves++
		return nil
	case entry.SkipQueue:
		return t.skipQueue(e)
	case entry.PutTopic:
		r := varint.NewReader(e.Payload())
		replace, config := r.Int() != 0, restoreTopicConfig(r)
		if r.Err() == nil {
			t.put(config, replace)
		}
		return r.Err()
	}
	row := t.byID[e.TopicID()]
	if row == nil {
		return nil // it raced with the topic's deletion
	}
	change := t.noteChange(row)
	if e.Kind() == entry.DeleteTopic {
		t.noteRedefined(row)
		delete(t.byID, row.topic.ID)
		delete(t.byName, row.topic.Name)
		t.queueCount -= int(row.topic.Queues())
		return nil
	}
	message := e.Record()
	if missing := int(message.QueueID()) + 1 - len(row.queues); missing > 0 {
		row.queues = append(row.queues, make([]Queue, missing)...)
	}
	q := &row.queues[message.QueueID()]
	if q.Next == 0 {
		q.MinPosition = e.Position
	}
	if q.LastPosition <= t.batchAt {
		change.Queues = append(change.Queues, message.QueueID())
	}
	change.Messages, change.Bytes = change.Messages+1, change.Bytes+int64(len(message))
	q.Next, q.LastPosition = message.QueueOffset()+1, e.Position
	if e.IsLite() {
		t.state.Lites.arrive(e)
	}
	return nil
}

func (t *Topics) put(config remoting.TopicConfig, replace bool) {
	row := t.byName[config.Name]
	switch {
	case row == nil:
		t.lastID++
		row = t.insert(&Topic{config, t.lastID})
	case replace:
		t.queueCount += int(config.Queues() - row.topic.Queues())
		row.topic = &Topic{config, row.topic.ID}
	}
	t.noteRedefined(row)
}

func (t *Topics) insert(topic *Topic) *topicRow {
	row := &topicRow{topic: topic}
	t.byName[topic.Name], t.byID[topic.ID] = row, row
	t.queueCount += int(topic.Queues())
	return row
}

func (t *Topics) save(w *varint.Writer) {
	w.Int(int64(t.lastID))
	for id, row := range t.byID {
		w.Int(int64(id))
		saveTopicConfig(w, &row.topic.TopicConfig)
		w.Len(len(row.queues))
		for _, q := range row.queues {
			w.Int(q.Next, q.LastPosition, q.Min, q.MinPosition)
		}
	}
}

func (t *Topics) restore(r *varint.Reader) error {
	t.lastID = uint32(r.Int())
	for r.More() {
		id := uint32(r.Int())
		row := t.insert(&Topic{restoreTopicConfig(r), id})
		row.queues = make([]Queue, r.Len())
		for i := range row.queues {
			row.queues[i] = Queue{Next: r.Int(), LastPosition: r.Int(), Min: r.Int(), MinPosition: r.Int()}
		}
	}
	return r.Err()
}

func saveTopicConfig(w *varint.Writer, c *remoting.TopicConfig) {
	w.String(c.Name)
	w.String(c.FilterType)
	w.Int(int64(c.ReadQueues), int64(c.WriteQueues), int64(c.Perm), int64(c.SysFlag), boolInt(c.Order))
	saveStrings(w, c.Attributes)
}

func restoreTopicConfig(r *varint.Reader) remoting.TopicConfig {
	return remoting.TopicConfig{
		Name: r.Text(), FilterType: r.Text(),
		ReadQueues: int32(r.Int()), WriteQueues: int32(r.Int()), Perm: int32(r.Int()), SysFlag: int32(r.Int()), Order: r.Int() != 0,
		Attributes: restoreStrings(r),
	}
}
