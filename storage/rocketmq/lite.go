package rocketmq

import (
	"strings"

	"github.com/apogee-mq/apogee/messages/record"
)

// A light queue indexes some of a topic's messages a second time. A lite topic is one, named after its parent and itself.
const (
	LightQueuePrefix     = "%LMQ%"
	PropertyLightQueues  = "INNER_MULTI_DISPATCH"
	PropertyLightOffsets = "INNER_MULTI_QUEUE_OFFSET"
)

// SplitLiteQueue takes the name of a lite topic's light queue apart.
func SplitLiteQueue(queue string) (parent, name string) {
	parent, name, _ = strings.Cut(strings.TrimPrefix(queue, LightQueuePrefix+"$"), "$")
	return parent, name
}

// LiteTopicExpired tells whether the lite topic that a record was sent to, which has a valid name, has been removed since.
func (s *Store) LiteTopicExpired(r record.Record, name []byte) bool {
	return s.Dispatched(r) && !s.has("consumequeue/"+LightQueuePrefix+"$"+string(r.Topic())+"$"+string(name))
}
