package storage_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	topicNames = "ABC"
	groupNames = "gh"
	keyNames   = "kxy"
)

// model is what a store should hold after some batches. Its maps are copied before each.
type model struct {
	end     int64 // of the log
	lastID  uint32
	topics  map[string]uint32
	groups  map[string]bool
	offsets map[state.Cursor]int64
	stored  []modelMessage
}

type modelMessage struct {
	topicID      uint32
	queueID      int32
	body         string
	time, offset int64
	batchEnd     *int64
}

func newModel() *model {
	return &model{topics: map[string]uint32{}, groups: map[string]bool{}, offsets: map[state.Cursor]int64{}}
}

func (m *model) next() *model {
	return &model{lastID: m.lastID, topics: maps.Clone(m.topics), groups: maps.Clone(m.groups), offsets: maps.Clone(m.offsets), stored: slices.Clip(m.stored)}
}

func (m *model) queue(topicID uint32, queueID int32) []modelMessage {
	return slices.DeleteFunc(slices.Clone(m.stored), func(s modelMessage) bool { return s.topicID != topicID || s.queueID != queueID })
}

// facts describe the model once the log below start has expired. [bench.facts] must say the same.
func (m *model) facts(start, probeTime int64) (facts []string) {
	expired := func(s modelMessage) bool { return *s.batchEnd <= start }
	for name := range strings.SplitSeq(groupNames, "") {
		facts = append(facts, fmt.Sprint("group ", name, m.groups[name]))
	}
	for name := range strings.SplitSeq(topicNames, "") {
		id := m.topics[name]
		if id == 0 {
			continue
		}
		for queueID := range int32(2) {
			all := m.queue(id, queueID)
			next := len(all)
			kept, atTime := slices.DeleteFunc(all, expired), int64(next)
			var messages []string
			for _, s := range kept {
				messages = append(messages, fmt.Sprintf("%d:%s", s.offset, s.body))
				if s.time >= probeTime {
					atTime = min(atTime, s.offset)
				}
			}
			facts = append(facts, fmt.Sprint("queue ", name, id, queueID, next-len(kept), next, atTime, messages))
			for group := range strings.SplitSeq(groupNames, "") {
				facts = append(facts, fmt.Sprint("offset ", m.offsets[state.Cursor{Group: group, TopicID: id, QueueID: queueID}]))
			}
		}
		for key := range strings.SplitSeq(keyNames, "") {
			for _, s := range m.stored {
				if s.topicID == id && s.body[:1] == key && !expired(s) && s.time >= probeTime {
					facts = append(facts, "found "+s.body)
				}
			}
		}
	}
	return facts
}

func (b *bench) facts(probeTime int64) (facts []string, err error) {
	for name := range strings.SplitSeq(groupNames, "") {
		facts = append(facts, fmt.Sprint("group ", name, b.Groups.Named(name) != nil))
	}
	for name := range strings.SplitSeq(topicNames, "") {
		topic := b.Topics.Named(name)
		if topic == nil {
			continue
		}
		for queueID := range int32(2) {
			messages, err := b.read(topic.ID, queueID)
			if err != nil {
				return nil, err
			}
			q, err := b.Queue(topic.ID, queueID)
			if err != nil {
				return nil, err
			}
			atTime, err := q.OffsetAt(probeTime)
			if err != nil {
				return nil, err
			}
			facts = append(facts, fmt.Sprint("queue ", name, topic.ID, queueID, q.Min, q.Next, atTime, messages))
			for group := range strings.SplitSeq(groupNames, "") {
				offset, _ := b.Offsets.At(state.Cursor{Group: group, TopicID: topic.ID, QueueID: queueID})
				facts = append(facts, fmt.Sprint("offset ", offset))
			}
		}
		for key := range strings.SplitSeq(keyNames, "") {
			found, err := b.Find(storage.Query{
				TopicID: topic.ID, Kind: index.UserKey, Key: []byte(key), From: probeTime, To: math.MaxInt64, MaxMessages: 1 << 20, MaxBytes: 1 << 30,
			})
			if err != nil {
				return nil, err
			}
			for _, r := range found {
				facts = append(facts, "found "+string(r.Body()))
			}
		}
	}
	return facts, nil
}
