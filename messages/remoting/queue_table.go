package remoting

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// AppendQueueTable appends a map whose keys are queues. Java writes and expects the keys as bare objects,
// which is not JSON, and Go's client cuts them apart by hand, so there is no white space.
func AppendQueueTable[V any](dst []byte, table map[MessageQueue]V) ([]byte, error) {
	dst = append(dst, '{')
	for i, queue := range slices.SortedFunc(maps.Keys(table), MessageQueue.Compare) {
		key, err := json.Marshal(queue)
		if err != nil {
			return nil, err
		}
		value, err := json.Marshal(table[queue])
		if err != nil {
			return nil, err
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, key...), ':'), value...)
	}
	return append(dst, '}'), nil
}

// OffsetTableBody is the body of a reset: its response, and the request that tells a client of it.
func OffsetTableBody(offsets map[MessageQueue]int64) ([]byte, error) {
	body, err := AppendQueueTable([]byte(`{"offsetTable":`), offsets)
	return append(body, '}'), err
}

// Compare orders queues by topic, broker and number.
func (q MessageQueue) Compare(other MessageQueue) int {
	return cmp.Or(cmp.Compare(q.Topic, other.Topic), cmp.Compare(q.BrokerName, other.BrokerName), cmp.Compare(q.QueueID, other.QueueID))
}
