package remoting

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strconv"
)

// Limits on the compressed body of [RegisterBroker].
const (
	MaxRegistrationSize  = 64 << 20 // once inflated
	MaxRegistrationEntry = 64 << 10
)

// Header fields that only Apogee's brokers and name servers use. RocketMQ's ignore them.
const (
	// FieldComplete on [RegisterBroker] says that the broker has no other topics.
	FieldComplete = "complete"
	// FieldDeletesByBroker on its response says that [DeleteTopicInNamesrv] takes a brokerName.
	FieldDeletesByBroker = "deletesByBroker"
)

// Registration is the body of [RegisterBroker], as far as routes need it.
type Registration struct {
	Version DataVersion
	Topics  map[string]Queues
}

// Queues is what a route says of a topic on one broker group.
type Queues struct {
	Read    int32 `json:"readQueueNums"`
	Write   int32 `json:"writeQueueNums"`
	Perm    int32 `json:"perm"`
	SysFlag int32 `json:"topicSysFlag"`
}

// On names the broker group that has the queues.
func (q Queues) On(brokerName string) QueueData {
	return QueueData{BrokerName: brokerName, ReadQueues: q.Read, WriteQueues: q.Write, Perm: q.Perm, SysFlag: q.SysFlag}
}

// RegistrationChecksum is the bodyCrc32 of a body.
func RegistrationChecksum(body []byte) int32 { return int32(crc32.ChecksumIEEE(body) & math.MaxInt32) }

// CompressRegistration encodes the compressed form, in which a million topics fit one frame. It has no place for SysFlag.
func CompressRegistration(version DataVersion, topics []TopicConfig) []byte {
	sized := func(b, entry []byte) []byte {
		return append(binary.BigEndian.AppendUint32(b, uint32(len(entry))), entry...)
	}
	entry, _ := json.Marshal(version) // three integers
	plain := binary.BigEndian.AppendUint32(sized(nil, entry), uint32(len(topics)))
	for _, t := range topics {
		entry = fmt.Appendf(entry[:0], "%s %d %d %d SINGLE_TAG", t.Name, t.ReadQueues, t.WriteQueues, t.Perm)
		plain = sized(plain, entry)
	}
	plain = append(sized(plain, []byte("[]")), 0, 0, 0, 0) // no filter servers, no static topics

	var body bytes.Buffer // whose writes cannot fail
	deflater, _ := zlib.NewWriterLevel(&body, zlib.BestSpeed)
	_, _ = deflater.Write(plain)
	_ = deflater.Close()
	return body.Bytes()
}

// DecodeRegistration reads either form. An empty body registers no topics.
func DecodeRegistration(body []byte, compressed bool) (Registration, error) {
	if len(body) == 0 {
		return Registration{}, nil
	}
	if compressed {
		r, err := inflateRegistration(body)
		if err != nil {
			return r, Errorf(InvalidParameter, "the compressed registration is damaged, or inflates past the limit of %d bytes: %v", MaxRegistrationSize, err)
		}
		return r, nil
	}
	var plain struct {
		Wrapper struct {
			Version DataVersion       `json:"dataVersion"`
			Topics  map[string]Queues `json:"topicConfigTable"`
		} `json:"topicConfigSerializeWrapper"`
	}
	err := DecodeBody(QuoteIntegerKeys(body), &plain)
	return Registration(plain.Wrapper), err
}

func inflateRegistration(body []byte) (Registration, error) {
	r := Registration{Topics: map[string]Queues{}}
	inflater, err := zlib.NewReader(bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	in := entryReader{source: bufio.NewReaderSize(io.LimitReader(inflater, MaxRegistrationSize), MaxRegistrationEntry)}
	if version := in.entry(); in.err == nil {
		in.err = json.Unmarshal(version, &r.Version)
	}
	for n := in.count(); n > 0 && in.err == nil; n-- {
		name, queues := in.topic()
		r.Topics[name] = queues
	}
	return r, in.err
}

// entryReader remembers its first failure. What it returns lasts until the next read.
type entryReader struct {
	source *bufio.Reader
	err    error
}

func (r *entryReader) take(n int) (b []byte) {
	if r.err == nil {
		b, r.err = r.source.Peek(n)
		_, _ = r.source.Discard(len(b))
	}
	return b
}

func (r *entryReader) count() int {
	if b := r.take(4); r.err == nil {
		return int(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (r *entryReader) entry() []byte {
	size := r.count()
	if size > MaxRegistrationEntry {
		r.err = fmt.Errorf("an entry of %d bytes is over the limit of %d", size, MaxRegistrationEntry)
	}
	return r.take(size)
}

// topic reads "name readQueues writeQueues perm ...".
func (r *entryReader) topic() (string, Queues) {
	name, rest, _ := bytes.Cut(r.entry(), []byte(" "))
	var q Queues
	for _, field := range []*int32{&q.Read, &q.Write, &q.Perm} {
		var word []byte
		word, rest, _ = bytes.Cut(rest, []byte(" "))
		n, err := strconv.ParseInt(string(word), 10, 32)
		if *field = int32(n); err != nil && r.err == nil {
			r.err = fmt.Errorf("topic %.255q has %.20q for a number", name, word)
		}
	}
	return string(name), q
}
