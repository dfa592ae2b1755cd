package remoting

import (
	"encoding/binary"
	"strconv"
)

// AppendRelayed encodes a request again under another opaque. Unlike a [Command] it keeps the sender's language and
// version, which some answers depend on.
func (f *Frame) AppendRelayed(dst []byte, opaque int32) []byte {
	const languageAt = PrefixSize + 2
	var e Encoder
	head := f.Head
	head.Opaque = opaque
	e.Begin(dst, head, string(f.Remark))
	if f.Binary {
		e.buf[e.start+languageAt] = byte(f.Language)
		binary.BigEndian.PutUint16(e.buf[e.start+languageAt+1:], uint16(f.Version))
	} else {
		b := append(append(e.buf[:len(e.buf)-len(jsonSender)], `,"language":"`...), f.Language.String()...)
		e.buf = append(strconv.AppendInt(append(b, `","version":`...), int64(f.Version), 10), `,"extFields":{`...)
		e.fieldsAt = len(e.buf)
	}
	for _, field := range f.Fields {
		e.Bytes(string(field.Key), field.Value)
	}
	return append(e.End(len(f.Body)), f.Body...)
}

// Command is the frame in the form in which it can be sent on. It shares the body.
func (f *Frame) Command() Command {
	return Command{Code: f.Code, Remark: string(f.Remark), Fields: f.Fields.Map(), Body: f.Body}
}
