package rocketmq

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// The topics in which RocketMQ parks messages and notes what has become of them, and the groups that read those.
const (
	DelayTopic        = "SCHEDULE_TOPIC_XXXX" // queue n is level n+1
	TimerTopic        = "rmq_sys_wheel_timer"
	HalfTopic         = "RMQ_SYS_TRANS_HALF_TOPIC"
	DecisionTopic     = "RMQ_SYS_TRANS_OP_HALF_TOPIC"
	RocksDBHalfTopic  = "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC"
	ReviveTopicPrefix = "rmq_sys_REVIVE_LOG_"

	SystemGroupPrefix = "CID_RMQ_SYS_"
	TransactionGroup  = SystemGroupPrefix + "TRANS"
	ReviveGroup       = SystemGroupPrefix + "REVIVE_GROUP"
)

// Properties that RocketMQ gives to a message that it parks.
const (
	PropertySlotTime  = "TIMER_OUT_MS"
	PropertyRolls     = "TIMER_ROLL_TIMES" // how often a far timer has been written again
	PropertyRecalls   = "TIMER_DEL_UNIQKEY"
	PropertyFirstHalf = "TRAN_PREPARED_QUEUE_OFFSET"
)

// Offset is where a group stands in a queue.
func (t *Tables) Offset(topic, group string, queueID int32) (offset int64, ok bool) {
	offset, ok = t.Offsets[topic+"@"+group][queueID]
	return offset, ok && offset >= 0
}

// Decided yields the offsets of the half messages that a record of [DecisionTopic] ends.
func Decided(r record.Record) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for text := range strings.SplitSeq(string(r.Body()), ",") {
			if offset, ok := remoting.ParseInt([]byte(text)); ok && !yield(offset) {
				return
			}
		}
	}
}

// PopNote is a record of a revive topic: a pop of some offsets of a queue, or their ack.
type PopNote struct {
	Topic, Group        string
	QueueID             int32
	PoppedAt, VisibleAt int64
	Offsets             []int64
	Ack                 bool
}

// ReadPopNote decodes a record of a revive topic, or a timer that is to become one.
func ReadPopNote(r record.Record) (PopNote, error) {
	var body struct {
		Topic     string  `json:"t"`
		Group     string  `json:"c"`
		QueueID   int32   `json:"q"`
		PoppedAt  int64   `json:"pt"`
		Invisible int64   `json:"it"`
		Start     int64   `json:"so"`
		Count     int8    `json:"n"`
		Steps     []int64 `json:"d"` // from the start, if the offsets are not consecutive
		AckedBits int32   `json:"bm"`
		Acked     int64   `json:"ao"`
		AckedList []int64 `json:"aol"`
	}
	if err := json.Unmarshal(r.Body(), &body); err != nil {
		return PopNote{}, err
	}
	note := PopNote{Topic: body.Topic, Group: body.Group, QueueID: body.QueueID, PoppedAt: body.PoppedAt, VisibleAt: body.PoppedAt + body.Invisible}
	switch tag := string(r.Properties().Get(record.PropertyTags)); tag {
	case "ack":
		note.Ack, note.Offsets = true, []int64{body.Acked}
	case "bAck":
		note.Ack, note.Offsets = true, body.AckedList
	case "ck":
		for i := range int(body.Count) {
			step := int64(i)
			if i < len(body.Steps) {
				step = body.Steps[i]
			}
			if uint32(body.AckedBits)>>i&1 == 0 {
				note.Offsets = append(note.Offsets, body.Start+step)
			}
		}
	default:
		return note, fmt.Errorf("unknown tag %.40q", tag)
	}
	return note, nil
}
