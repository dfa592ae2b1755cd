package entry

import (
	"encoding/binary"
	"slices"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/varint"
)

// SendKey is what a message has in common with its retries, or nil if it has no unique key. That key alone would not do:
// clients keep it when a message object is sent again with a new body, and two processes can make the same one.
func SendKey(message record.Record) []byte {
	uniqueKey := message.Properties().Get(record.PropertyUniqKey)
	if uniqueKey == nil {
		return nil
	}
	return binary.BigEndian.AppendUint32(slices.Clip(uniqueKey), message.BodyCRC())
}

// AppendSendMark encodes the entry that directly follows a message, with what its producer was told besides its place.
func AppendSendMark(dst []byte, message Entry, sendKey []byte, receipt map[string]string) []byte {
	w := make(varint.Writer, 0, 64)
	w.Bytes(sendKey)
	w.Int(int64(len(message)))
	for name, value := range receipt {
		w.String(name)
		w.String(value)
	}
	return Append(dst, SendMark, message.TopicID(), w)
}

// MarkedKey is the [SendKey] in a [SendMark].
func (e Entry) MarkedKey() []byte { return varint.NewReader(e.Payload()).Bytes() }

// MarkedSend is how far before a [SendMark] its message starts, and that message's receipt.
func (e Entry) MarkedSend() (size int64, receipt map[string]string) {
	r := varint.NewReader(e.Payload())
	r.Bytes()
	for size, receipt = r.Int(), map[string]string{}; r.More(); {
		name := r.Text()
		receipt[name] = r.Text()
	}
	return size, receipt
}
