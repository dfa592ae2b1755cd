package admin

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/apogee-mq/apogee/messages/record"
)

// MaxBody is the most of a body that is unpacked.
const MaxBody = 64 << 20

// Message is a stored message.
type Message struct {
	ID         string            `json:"id"`       // what its producer calls it
	OffsetID   string            `json:"offsetId"` // where it lies
	Topic      string            `json:"topic"`
	Broker     string            `json:"broker"`
	QueueID    int32             `json:"queue"`
	Offset     int64             `json:"offset"`
	Tag        string            `json:"tag"`
	Keys       []string          `json:"keys"`
	Born       int64             `json:"born"`
	BornHost   string            `json:"bornHost"`
	Stored     int64             `json:"stored"`
	Retries    int32             `json:"retries"`
	Properties map[string]string `json:"properties"`
	Size       int               `json:"size"`                 // of the body as it is stored
	Text       string            `json:"body,omitempty"`       // the unpacked body, if it is UTF-8
	Binary     []byte            `json:"bodyBase64,omitempty"` // or else
	Truncated  bool              `json:"truncated,omitempty"`
	Problem    string            `json:"problem,omitempty"` // why a compressed body is given as it is stored

	holder     Broker
	position   int64
	properties record.Properties
	onlyFor    int64 // of a redriven copy; see [record.OnlyFor]
}

// Body is the unpacked body.
func (m *Message) Body() []byte { return append([]byte(m.Text), m.Binary...) }

// compare orders messages as they were stored.
func (m *Message) compare(other *Message) int {
	return cmp.Or(cmp.Compare(m.Stored, other.Stored), cmp.Compare(m.Broker, other.Broker), cmp.Compare(m.position, other.position))
}

// decodeMessages keeps at most bodyLimit bytes of each body, or [MaxBody] if that is 0.
func decodeMessages(records []byte, holder Broker, bodyLimit int) (messages []*Message, err error) {
	for len(records) > 0 {
		var r record.Record
		if r, records, err = record.Cut(records); err != nil {
			return nil, fmt.Errorf("reading a message from %s: %w", holder.Addr, err)
		}
		messages = append(messages, newMessage(r, holder, cmp.Or(bodyLimit, MaxBody)))
	}
	return messages, nil
}

func newMessage(r record.Record, holder Broker, bodyLimit int) *Message {
	parts := r.Message()
	m := &Message{
		OffsetID: string(record.AppendID(nil, r.StoreHost(), r.Position())), Topic: string(r.Topic()), Broker: holder.Name,
		QueueID: r.QueueID(), Offset: r.QueueOffset(), Born: parts.BornTime, BornHost: parts.BornHost.String(), Stored: r.StoreTime(),
		Retries: r.ReconsumeTimes(), Properties: map[string]string{}, Size: len(r.Body()),
		holder: holder, position: r.Position(), properties: bytes.Clone(r.Properties()), onlyFor: min(r.PreparedPosition(), 0),
	}
	for name, value := range m.properties.All() {
		m.Properties[string(name)] = string(value)
	}
	m.ID, m.Tag = cmp.Or(m.Properties[record.PropertyUniqKey], m.OffsetID), m.Properties[record.PropertyTags]
	m.Keys = strings.Fields(m.Properties[record.PropertyKeys])
	body := r.Body()
	if r.SysFlag()&record.FlagCompressed != 0 {
		if unpacked, err := unpack(body, r.SysFlag(), bodyLimit+1); err != nil {
			m.Problem = "the body cannot be unpacked: " + err.Error()
		} else {
			body = unpacked
		}
	}
	m.setBody(body, bodyLimit)
	return m
}

func (m *Message) setBody(body []byte, limit int) {
	if m.Truncated = len(body) > limit; m.Truncated {
		cut := limit
		for cut > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(body[cut]) {
			cut--
		}
		body = body[:cut]
	}
	if utf8.Valid(body) {
		m.Text = string(body)
	} else {
		m.Binary = bytes.Clone(body)
	}
}

// unpack stops after limit bytes, since a small body may unpack to any size.
func unpack(body []byte, sysFlag int32, limit int) (_ []byte, err error) {
	const methodMask, methodLZ4, methodZstd = 0x700, 0x100, 0x200
	var plain io.Reader
	switch packed := bytes.NewReader(body); sysFlag & methodMask {
	case methodLZ4:
		plain = lz4.NewReader(packed)
	case methodZstd:
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(16<<20))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		plain = decoder
	default:
		if plain, err = zlib.NewReader(packed); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(plain, int64(limit)))
}
