package remoting

import (
	"bytes"
	"iter"
	"math/bits"
)

// OrderedReviveQueue in a receipt handle marks an ordered pop.
const OrderedReviveQueue = 999

// ReceiptHandle is what the broker needs of the text that clients build for a popped message:
// startOffset popTime invisibleTime reviveQid retry brokerName queueId [queueOffset].
type ReceiptHandle struct {
	PopTime int64
	Ordered bool
	Retry   bool // the request names the topic as %RETRY%<group>_<topic>
}

// ParseReceiptHandle reads a handle.
func ParseReceiptHandle(text []byte) (ReceiptHandle, error) {
	var parts [5]int64
	rest := text
	for i := range parts {
		var part []byte
		var ok bool
		part, rest, _ = bytes.Cut(rest, []byte(" "))
		if parts[i], ok = ParseInt(part); !ok {
			return ReceiptHandle{}, Errorf(InvalidParameter, "%.200q is not a receipt handle: its part %d is not an integer", text, i+1)
		}
	}
	return ReceiptHandle{PopTime: parts[1], Ordered: parts[3] == OrderedReviveQueue, Retry: parts[4] != 0}, nil
}

// BatchAcks is the body of a batch ack.
type BatchAcks struct {
	Acks []BatchAck `json:"acks"`
}

// BatchAck acknowledges messages that one pop took from one queue.
type BatchAck struct {
	Group       string `json:"c"`
	Topic       string `json:"t"`
	StartOffset int64  `json:"so"`
	QueueID     int32  `json:"q"`
	ReviveQueue int32  `json:"rq"`
	PopTime     int64  `json:"pt"`
	Bits        []byte `json:"b"` // a Java BitSet: the lowest bit of the first byte is StartOffset
}

// Offsets yields what is acknowledged.
func (a *BatchAck) Offsets() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i, set := range a.Bits {
			for ; set != 0; set &= set - 1 {
				if !yield(a.StartOffset + int64(i)*8 + int64(bits.TrailingZeros8(set))) {
					return
				}
			}
		}
	}
}

// The ways in which a group whose queues the broker assigns may consume.
const (
	ModePull = "PULL"
	ModePop  = "POP"
)

// RequestMode is the body that sets a group's mode for a topic.
type RequestMode struct {
	Topic string `json:"topic"`
	Group string `json:"consumerGroup"`
	Mode  string `json:"mode"`
	Share int32  `json:"popShareQueueNum"`
}

// AssignmentQuery is the body with which a consumer asks for its queues.
type AssignmentQuery struct {
	Topic        string `json:"topic"`
	Group        string `json:"consumerGroup"`
	ClientID     string `json:"clientId"`
	Strategy     string `json:"strategyName"`
	MessageModel string `json:"messageModel"`
}

// Assignments answers an [AssignmentQuery]. Null tells the client to keep what it has.
type Assignments struct {
	Queues []Assignment `json:"messageQueueAssignments"`
}

// Assignment is a queue to consume, or a broker's every queue if its id is -1.
type Assignment struct {
	Queue MessageQueue `json:"messageQueue"`
	Mode  string       `json:"mode"`
}
