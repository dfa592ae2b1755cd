package remoting

import "math"

// SendHeader is the header of a send, in either its long or its one-letter form.
type SendHeader struct {
	Group             []byte
	Topic             []byte
	TemplateTopic     []byte // the topic whose settings a new one inherits
	Properties        []byte
	BornTime          int64
	TemplateQueues    int32
	QueueID           int32
	SysFlag           int32
	Flag              int32
	ReconsumeTimes    int32
	MaxReconsumeTimes int32 // -1 when the client leaves it to the group
	Batch             bool
}

// sendFieldNames are the long names of the fields a to m.
var sendFieldNames = [...]string{
	"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp",
	"flag", "properties", "reconsumeTimes", "unitMode", "maxReconsumeTimes", "batch",
}

// Decode reads the fields in one pass. The header aliases them.
func (h *SendHeader) Decode(fields Fields) error {
	var values [len(sendFieldNames)][]byte
	for _, field := range fields {
		if i := sendFieldIndex(field.Key); i < len(values) {
			values[i] = field.Value
		}
	}
	var r FieldReader
	number := func(i int, absent int64) int32 {
		return int32(r.parse(sendFieldNames[i], values[i], absent, math.MaxInt32))
	}
	h.Group, h.Topic, h.TemplateTopic, h.Properties = values[0], values[1], values[2], values[8]
	h.TemplateQueues, h.QueueID, h.SysFlag, h.Flag = number(3, 0), number(4, -1), number(5, 0), number(7, 0)
	h.BornTime = r.parse(sendFieldNames[6], values[6], 0, math.MaxInt64)
	h.ReconsumeTimes, h.MaxReconsumeTimes = number(9, 0), number(11, -1)
	h.Batch = len(values[12]) == len("true") && isTrue(values[12])
	if len(h.Topic) == 0 {
		return Errorf(InvalidParameter, "header field topic is missing")
	}
	return r.err
}

func sendFieldIndex(key []byte) int {
	if len(key) == 1 {
		return int(key[0] - 'a')
	}
	for i, name := range sendFieldNames {
		if string(key) == name {
			return i
		}
	}
	return len(sendFieldNames)
}
