package remoting

import (
	"encoding/binary"
	"strconv"
)

// Encoder appends one frame to a buffer: [Encoder.Begin], any fields, then [Encoder.End].
type Encoder struct {
	buf      []byte
	start    int
	fieldsAt int
	binary   bool
}

const jsonSender = `,"language":"GO","version":515,"extFields":{`

// Begin starts a frame at the end of dst.
func (e *Encoder) Begin(dst []byte, h Head, remark string) {
	e.start, e.binary = len(dst), h.Binary
	b := append(dst, 0, 0, 0, 0, 0, 0, 0, 0)
	if h.Binary {
		b = binary.BigEndian.AppendUint16(b, uint16(h.Code))
		b = append(b, byte(LanguageGo))
		b = binary.BigEndian.AppendUint16(b, Version)
		b = binary.BigEndian.AppendUint32(b, uint32(h.Opaque))
		b = binary.BigEndian.AppendUint32(b, uint32(h.Flag))
		b = binary.BigEndian.AppendUint32(b, uint32(len(remark)))
		b = append(append(b, remark...), 0, 0, 0, 0)
	} else {
		b = strconv.AppendInt(append(b, `{"code":`...), int64(h.Code), 10)
		b = strconv.AppendInt(append(b, `,"flag":`...), int64(h.Flag), 10)
		b = strconv.AppendInt(append(b, `,"opaque":`...), int64(h.Opaque), 10)
		if remark != "" {
			b = appendJSONString(append(b, `,"remark":`...), remark)
		}
		b = append(b, jsonSender...)
	}
	e.buf, e.fieldsAt = b, len(b)
}

// String adds a field.
func (e *Encoder) String(key, value string) { addField(e, key, value) }

// Bytes adds a field.
func (e *Encoder) Bytes(key string, value []byte) { addField(e, key, value) }

// Int adds a field whose key needs no escaping.
func (e *Encoder) Int(key string, value int64) {
	var digits [20]byte
	e.Plain(key, strconv.AppendInt(digits[:0], value, 10))
}

// Plain adds a field of which neither key nor value needs escaping. No client's text qualifies.
func (e *Encoder) Plain(key string, value []byte) {
	if e.binary {
		addField(e, key, value)
		return
	}
	b := e.buf
	if len(b) > e.fieldsAt {
		b = append(b, ',')
	}
	e.buf = append(append(append(append(append(b, '"'), key...), `":"`...), value...), '"')
}

func addField[T string | []byte](e *Encoder, key string, value T) {
	b := e.buf
	if e.binary {
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(key))), key...)
		e.buf = append(binary.BigEndian.AppendUint32(b, uint32(len(value))), value...)
		return
	}
	if len(b) > e.fieldsAt {
		b = append(b, ',')
	}
	e.buf = appendJSONString(append(appendJSONString(b, key), ':'), value)
}

// End closes the header and returns the buffer. The caller follows it with bodySize bytes.
func (e *Encoder) End(bodySize int) []byte {
	b, headerType := e.buf, 0
	if e.binary {
		headerType = 1
		binary.BigEndian.PutUint32(b[e.fieldsAt-4:], uint32(len(b)-e.fieldsAt))
	} else {
		b = append(b, '}', '}')
	}
	headerSize := len(b) - e.start - PrefixSize
	binary.BigEndian.PutUint32(b[e.start:], uint32(4+headerSize+bodySize))
	binary.BigEndian.PutUint32(b[e.start+4:], uint32(headerType<<24|headerSize))
	return b
}

var mustEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

func appendJSONString[T string | []byte](b []byte, s T) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	plain := 0
	for i := 0; i < len(s); i++ {
		if c := s[i]; mustEscape[c] {
			b = append(append(b, s[plain:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			plain = i + 1
		}
	}
	return append(append(b, s[plain:]...), '"')
}

// Command is a request or response in a form that is easy to build, for use off the hot path.
// Its zero value is a bare success.
type Command struct {
	Code   int32
	Remark string
	Fields map[string]string
	Body   []byte
}

// Append encodes the command under h, whose code it replaces.
func (c Command) Append(dst []byte, h Head) []byte {
	var e Encoder
	h.Code = c.Code
	e.Begin(dst, h, c.Remark)
	for key, value := range c.Fields {
		e.String(key, value)
	}
	return append(e.End(len(c.Body)), c.Body...)
}
