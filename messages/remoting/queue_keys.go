package remoting

import (
	"bytes"
	"encoding/json"
)

// QueueTable is a map whose keys are queues. [AppendQueueTable] writes one, and [DecodeQueueBody] reads a body that holds some.
type QueueTable[V any] map[MessageQueue]V

// UnmarshalJSON reads the keys as [DecodeQueueBody] has quoted them.
func (t *QueueTable[V]) UnmarshalJSON(data []byte) error {
	var quoted map[string]V
	if err := json.Unmarshal(data, &quoted); err != nil {
		return err
	}
	*t = make(QueueTable[V], len(quoted))
	for key, value := range quoted {
		var queue MessageQueue
		if err := json.Unmarshal([]byte(key), &queue); err != nil {
			return err
		}
		(*t)[queue] = value
	}
	return nil
}

// DecodeQueueBody is [DecodeBody] for a body with objects as keys.
func DecodeQueueBody(body []byte, v any) error { return DecodeBody(quoteObjectKeys(body), v) }

// quoteObjectKeys turns each innermost object that a colon follows into a string.
func quoteObjectKeys(body []byte) []byte {
	out, copied, open, inString := make([]byte, 0, len(body)+len(body)/4), 0, -1, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{':
			open = i
		case c == '}':
			if open >= 0 && bytes.HasPrefix(bytes.TrimLeft(body[i+1:], " \t\r\n"), []byte(":")) {
				key, _ := json.Marshal(string(body[open : i+1])) // a string always encodes
				out, copied = append(append(out, body[copied:open]...), key...), i+1
			}
			open = -1
		}
	}
	return append(out, body[copied:]...)
}
