package storage

import (
	"maps"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// litePlacer gives messages their places in lite topics. It remembers only those that the table may not have seen yet.
type litePlacer struct {
	table     *state.Lites
	ahead     map[liteName]litePlace
	pruneAt   int
	lastQueue map[uint32]int32 // by parent
}

type liteName struct {
	topicID uint32
	name    string
}

type litePlace struct {
	queueID          int32
	offset, position int64
}

func newLitePlacer(table *state.Lites) litePlacer {
	return litePlacer{table: table, ahead: map[liteName]litePlace{}, lastQueue: map[uint32]int32{}}
}

func (l *litePlacer) stamp(e entry.Stored) {
	const leastPruned = 1024
	name, _, _ := e.Lite()
	key, applied := liteName{e.TopicID(), string(name)}, l.table.LastPosition()
	place := l.ahead[key]
	if place.position > applied {
		place.offset++
	} else if topic, ok := l.table.Named(key.topicID, name); ok {
		place.queueID, place.offset = topic.QueueID, topic.Next
	} else {
		place.queueID, place.offset = l.table.FreeQueue(key.topicID, l.lastQueue[key.topicID]), 0
		l.lastQueue[key.topicID] = place.queueID
	}
	e.StampLite(place.queueID, place.offset)
	place.position = e.Position
	if l.ahead[key] = place; len(l.ahead) > l.pruneAt {
		maps.DeleteFunc(l.ahead, func(_ liteName, place litePlace) bool { return place.position <= applied })
		l.pruneAt = max(2*len(l.ahead), leastPruned)
	}
}
