package remoting

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// The bodies with an AppendTo method hold a [QueueTable], so they are read with [DecodeQueueBody]. Times are epoch milliseconds.

// FieldMerged is Apogee's own field of [GetTopicStats] and [GetConsumeStats], for listings. If it is true, the queues of
// each topic are added up as queue 0. RocketMQ ignores it, and the sums over its answer are the same.
const FieldMerged = "merged"

// TopicStats answers [GetTopicStats].
type TopicStats struct {
	Queues QueueTable[TopicOffset] `json:"offsetTable"`
	PutTPS float64                 `json:"topicPutTps"`
}

// TopicOffset is how far a queue reaches.
type TopicOffset struct {
	Min        int64 `json:"minOffset"`
	Max        int64 `json:"maxOffset"`
	LastStored int64 `json:"lastUpdateTimestamp"`
}

// AppendTo encodes the body.
func (s TopicStats) AppendTo(dst []byte) ([]byte, error) {
	dst, err := AppendQueueTable(fmt.Appendf(dst, `{"topicPutTps":%f,"offsetTable":`, s.PutTPS), s.Queues)
	return append(dst, '}'), err
}

// ConsumeStats answers [GetConsumeStats].
type ConsumeStats struct {
	Queues QueueTable[ConsumeOffset] `json:"offsetTable"`
	TPS    float64                   `json:"consumeTps"`
	// LagMillis is the age of the oldest message of the lag. Only a merged answer has it.
	LagMillis *int64 `json:"lagMillis"`
}

// ConsumeOffset is a group's place in a queue. Messages from Consumer up to Pull are in flight.
type ConsumeOffset struct {
	Broker       int64 `json:"brokerOffset"`
	Consumer     int64 `json:"consumerOffset"`
	Pull         int64 `json:"pullOffset"`
	LastConsumed int64 `json:"lastTimestamp"` // when the message before Consumer was stored
}

// AppendTo encodes the body.
func (s ConsumeStats) AppendTo(dst []byte) ([]byte, error) {
	dst, err := AppendQueueTable(fmt.Appendf(dst, `{"consumeTps":%f,"offsetTable":`, s.TPS), s.Queues)
	if s.LagMillis != nil {
		dst = fmt.Appendf(dst, `,"lagMillis":%d`, *s.LagMillis)
	}
	return append(dst, '}'), err
}

// BrokerConsumeStats answers [GetBrokerConsumeStats].
type BrokerConsumeStats struct {
	Groups        []map[string][]ConsumeStats `json:"consumeStatsList"` // one for each of a group's topics
	BrokerAddr    string                      `json:"brokerAddr"`
	TotalLag      int64                       `json:"totalDiff"`
	TotalInFlight int64                       `json:"totalInflightDiff"`
}

// AppendTo encodes the body.
func (s BrokerConsumeStats) AppendTo(dst []byte) ([]byte, error) {
	dst = appendString(append(dst, `{"brokerAddr":`...), s.BrokerAddr)
	dst = fmt.Appendf(dst, `,"totalDiff":%d,"totalInflightDiff":%d,"consumeStatsList":`, s.TotalLag, s.TotalInFlight)
	dst, err := appendList(dst, "[]", s.Groups, func(dst []byte, groups map[string][]ConsumeStats) ([]byte, error) {
		return appendObject(dst, groups, func(dst []byte, topics []ConsumeStats) ([]byte, error) {
			return appendList(dst, "[]", topics, func(dst []byte, s ConsumeStats) ([]byte, error) { return s.AppendTo(dst) })
		})
	})
	return append(dst, '}'), err
}

// ResetOffsets answers [ResetOffset]. [OffsetTableBody] writes it.
type ResetOffsets struct {
	Queues QueueTable[int64] `json:"offsetTable"`
}

// ClientStatus is a client's answer to [GetClientStatus].
type ClientStatus struct {
	Queues QueueTable[int64] `json:"messageQueueTable"`
}

// ConsumerStatus answers [GetConsumerStatus] with the offsets that each client holds.
type ConsumerStatus struct {
	Clients map[string]QueueTable[int64] `json:"consumerTable"`
}

// AppendTo encodes the body.
func (s ConsumerStatus) AppendTo(dst []byte) ([]byte, error) {
	dst, err := appendObject(append(dst, `{"consumerTable":`...), s.Clients, func(dst []byte, t QueueTable[int64]) ([]byte, error) {
		return AppendQueueTable(dst, t)
	})
	return append(dst, '}'), err
}

// ConsumeTimeSpans answers [QueryConsumeTimeSpan].
type ConsumeTimeSpans struct {
	Queues []QueueTimeSpan `json:"consumeTimeSpanSet"`
}

// QueueTimeSpan is when a queue's first, last and last consumed messages were stored, or -1.
type QueueTimeSpan struct {
	Queue       MessageQueue `json:"messageQueue"`
	First       int64        `json:"minTimeStamp"`
	Last        int64        `json:"maxTimeStamp"`
	Consumed    int64        `json:"consumeTimeStamp"`
	DelayMillis int64        `json:"delayTime"`
}

func appendString(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(dst, quoted...)
}

func appendList[T any](dst []byte, brackets string, items []T, appendItem func([]byte, T) ([]byte, error)) (_ []byte, err error) {
	dst = append(dst, brackets[0])
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendItem(dst, item); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}

func appendObject[V any](dst []byte, object map[string]V, appendValue func([]byte, V) ([]byte, error)) ([]byte, error) {
	return appendList(dst, "{}", slices.Sorted(maps.Keys(object)), func(dst []byte, key string) ([]byte, error) {
		return appendValue(append(appendString(dst, key), ':'), object[key])
	})
}
