package entry

import "github.com/apogee-mq/apogee/messages/varint"

// AppendSendMark encodes the entry that directly follows a message, with what its producer was told besides its place.
func AppendSendMark(dst []byte, message Entry, uniqueKey []byte, receipt map[string]string) []byte {
	w := make(varint.Writer, 0, 64)
	w.Bytes(uniqueKey)
	w.Int(int64(len(message)))
	for name, value := range receipt {
		w.String(name)
		w.String(value)
	}
	return Append(dst, SendMark, message.TopicID(), w)
}

// MarkedKey is the unique key in a [SendMark].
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
