package migrate

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/state"
)

// liteTopic is one light queue of the source. Its id is 0 if it has expired.
type liteTopic struct {
	id   int32
	next int64
}

// liteTrailer gives a message its old place in its lite topic, or is nil if it is in none.
func (m *migration) liteTrailer(t *topic, r record.Record) []byte {
	const widestGap = 1 << 10
	if !t.HasLiteTopics() {
		if m.source.HasLightQueues && r.Properties().Get(rocketmq.PropertyLightQueues) != nil {
			m.left.count("message", "will be in no light queue, only in topic", t.oldName)
		}
		return nil
	}
	name := r.Properties().Get(remoting.PropertyLiteTopic)
	offset, ok := remoting.ParseInt(r.Properties().Get(rocketmq.PropertyLightOffsets))
	if !ok || offset < 0 || offset >= highestOffset || remoting.CheckLiteTopicName(name) != nil {
		return nil
	}
	if t.lites == nil {
		t.lites = map[string]liteTopic{}
	}
	lite, seen := t.lites[string(name)]
	// One that expired and was made again starts over. Under another id, it takes its namesake's place.
	if !seen || offset < lite.next || offset > lite.next+widestGap || lite.id == 0 {
		if lite.id = 0; !m.source.LiteTopicExpired(r, name) {
			t.lastLite = state.LiteQueueAfter(t.lastLite)
			lite.id = t.lastLite
		}
	}
	lite.next = offset + 1
	if t.lites[string(name)] = lite; lite.id == 0 {
		return nil
	}
	return entry.PlacedLiteTrailer(name, lite.id, offset)
}

func (m *migration) commitLite(group, queueName string, offsets map[int32]int64) {
	parent, name := rocketmq.SplitLiteQueue(queueName)
	t := m.topics[parent]
	if t == nil || !t.HasLiteTopics() {
		m.left.count("consumer offset", "in light queues", "")
		return
	}
	// One without messages is made anew by the next, and read from there.
	if lite := t.lites[name]; lite.id != 0 && offsets[0] >= 0 {
		m.addCommits(group, []state.Commit{{Group: group, TopicID: t.ID, QueueID: lite.id, Offset: min(offsets[0], lite.next)}})
	}
}
