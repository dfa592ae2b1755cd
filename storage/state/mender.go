package state

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Mender applies a log that has lost entries, and makes up for what the rest shows to be missing.
// Nothing else may use the state meanwhile.
//
// Topics get their ids in the order of their making, so one lost entry would shift all later ids and put messages
// in the wrong topics. Each record holds its topic's name beside the id, which sets that right.
type Mender struct {
	state         *State
	lastSureID    uint32
	deletedTopics map[uint32]bool
	deletedGroups map[string]bool
	guessedTopics map[string]bool
	guessedGroups []string
	unplaced      int64 // at most this many lost messages are not yet traced to a queue
	lastLoss      int64 // -1 until there is one
}

// NewMender continues from a state.
func NewMender(s *State) *Mender {
	return &Mender{
		state: s, lastLoss: -1,
		deletedTopics: map[uint32]bool{}, deletedGroups: map[string]bool{}, guessedTopics: map[string]bool{},
	}
}

// Lose notes that entries are missing at a position, of which at most some were messages.
func (m *Mender) Lose(position, messages int64) {
	if m.lastLoss < 0 {
		m.lastSureID = m.state.Topics.lastID
	}
	m.lastLoss, m.unplaced = position, m.unplaced+messages
}

// LoseEntry notes the loss of one entry, and learns what it can from the damaged bytes.
func (m *Mender) LoseEntry(position int64, remains entry.Entry) {
	message, _, err := record.Cut(remains.Payload())
	if err != nil && !remains.Kind().HasRecord() {
		m.Lose(position, 0)
		return
	}
	m.Lose(position, 1)
	// Damage that is found in the body has spared the fields, if these also agree with the tables.
	if err != nil || remains.Kind() != entry.Message || record.BodyCRC(message.Body()) == message.BodyCRC() {
		return
	}
	row := m.state.Topics.byID[remains.TopicID()]
	if row == nil || row.topic.Name != string(message.Topic()) || message.QueueID() < 0 || message.QueueID() >= row.topic.Queues() {
		return
	}
	if q := row.queue(message.QueueID()); q.Next == message.QueueOffset() {
		if q.Next == 0 {
			q.MinPosition = position
		}
		q.Next, q.LastPosition = q.Next+1, position
		m.unplaced--
	}
}

func (row *topicRow) queue(id int32) *Queue {
	row.queues = append(row.queues, make([]Queue, max(int(id)+1-len(row.queues), 0))...)
	return &row.queues[id]
}

// Apply applies one intact entry of a batch.
func (m *Mender) Apply(h commitlog.Header, e entry.Stored) error {
	if m.lastLoss >= 0 {
		if err := m.prepare(h, e); err != nil {
			return err
		}
	}
	_, err := m.state.Apply(&commitlog.Batch{Header: h, Position: e.Position - commitlog.HeaderSize, Parts: [][]byte{e.Entry}})
	return err
}

func (m *Mender) prepare(h commitlog.Header, e entry.Stored) error {
	topics := m.state.Topics
	switch id := e.TopicID(); {
	case e.Kind() == entry.DeleteTopic:
		m.deletedTopics[id], topics.lastID = true, max(topics.lastID, id)
	case e.Kind() == entry.DeleteGroup:
		name, _, _ := decodeDeleteGroup(e)
		m.deletedGroups[name] = true
	case e.Kind() == entry.Offsets:
		for r := varint.NewReader(e.Payload()); r.More(); {
			m.ensureGroup(restoreCommit(r).Group)
		}
	case e.Kind().HasRecord() && id > m.lastSureID && !m.deletedTopics[id]:
		if err := m.ensureTopic(h, e); err != nil {
			return err
		}
	}
	if row := topics.byID[e.TopicID()]; row != nil && e.Kind() == entry.Message {
		m.ensureQueue(row, e.Record())
	}
	return nil
}

func (m *Mender) ensureGroup(name string) {
	if m.state.Groups.byName[name] == nil && !m.deletedGroups[name] {
		config := remoting.NewGroupConfig(name)
		m.state.Groups.byName[name], m.guessedGroups = &config, append(m.guessedGroups, name)
	}
}

// ensureTopic gives a record's topic the id that the record has for it.
func (m *Mender) ensureTopic(h commitlog.Header, e entry.Stored) error {
	topics, id, name := m.state.Topics, e.TopicID(), string(e.Record().Topic())
	named, numbered := topics.byName[name], topics.byID[id]
	if named != nil && named == numbered {
		return nil
	}
	for _, row := range []*topicRow{named, numbered} {
		if row != nil {
			deletion := &commitlog.Batch{Header: h, Position: e.Position - commitlog.HeaderSize, Parts: [][]byte{AppendDeleteTopic(nil, row.topic.ID)}}
			if _, err := m.state.Apply(deletion); err != nil {
				return err
			}
		}
	}
	config := remoting.TopicConfig{Name: name, ReadQueues: 1, WriteQueues: 1, Perm: remoting.PermRead | remoting.PermWrite, FilterType: "SINGLE_TAG"}
	if named != nil {
		config = named.topic.TopicConfig
	} else {
		m.guessedTopics[name] = true
	}
	topics.insert(&Topic{config, id})
	topics.lastID = max(topics.lastID, id)
	if numbered != nil { // it has had no record yet, or it would have its own id
		topics.lastID++
		topics.insert(&Topic{numbered.topic.TopicConfig, topics.lastID})
	}
	return nil
}

func (m *Mender) ensureQueue(row *topicRow, message record.Record) {
	if config := row.topic.TopicConfig; message.QueueID() >= config.Queues() {
		config.ReadQueues, config.WriteQueues = message.QueueID()+1, message.QueueID()+1
		m.state.Topics.put(config, true)
		m.guessedTopics[config.Name] = true
	}
	m.unplaced = max(m.unplaced-max(message.QueueOffset()-row.queue(message.QueueID()).Next, 0), 0)
}

// Guessed lists the topics and groups whose settings were lost and have been made up.
func (m *Mender) Guessed() (topics, groups []string) {
	for _, name := range slices.Sorted(maps.Keys(m.guessedTopics)) {
		if m.state.Topics.byName[name] != nil {
			topics = append(topics, name)
		}
	}
	return topics, m.guessedGroups
}

// SkipInLiteTopics moves each lite topic past the offsets of lost messages that a group has already been given.
func (m *Mender) SkipInLiteTopics() { m.state.Lites.passCursors() }

// Skip moves a queue past every offset that a lost message may have had, and tells by how many.
func (m *Mender) Skip(topicID uint32, queueID int32) int64 {
	if m.unplaced == 0 || m.state.Topics.Queue(topicID, queueID).LastPosition > m.lastLoss {
		return 0
	}
	q := m.state.Topics.byID[topicID].queue(queueID)
	if q.Next == 0 {
		q.Min = m.unplaced
	}
	q.Next += m.unplaced
	return m.unplaced
}
