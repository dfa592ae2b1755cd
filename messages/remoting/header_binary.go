package remoting

import (
	"encoding/binary"
	"fmt"
)

const binaryFixedSize = 13 // code, language, version, opaque, flag

var errBinaryHeader = fmt.Errorf("%w: a length in the binary header runs past its end", ErrMalformed)

func (f *Frame) decodeBinaryHeader(h []byte) error {
	if len(h) < binaryFixedSize {
		return errBinaryHeader
	}
	f.Code = int32(int16(binary.BigEndian.Uint16(h)))
	f.Language = Language(h[2])
	f.Version = int32(int16(binary.BigEndian.Uint16(h[3:])))
	f.Opaque = int32(binary.BigEndian.Uint32(h[5:]))
	f.Flag = int32(binary.BigEndian.Uint32(h[9:]))

	remark, rest, remarkOK := cutSized(h[binaryFixedSize:], 4)
	fields, _, fieldsOK := cutSized(rest, 4)
	if !remarkOK || !fieldsOK {
		return errBinaryHeader
	}
	f.Remark = remark
	for len(fields) > 0 {
		key, rest, keyOK := cutSized(fields, 2)
		value, rest, valueOK := cutSized(rest, 4)
		if !keyOK || !valueOK {
			return errBinaryHeader
		}
		if err := f.addField(key, value); err != nil {
			return err
		}
		fields = rest
	}
	return nil
}

// cutSized splits off bytes that are preceded by their count, in 2 or 4 bytes.
func cutSized(b []byte, width int) (value, rest []byte, ok bool) {
	if len(b) < width {
		return nil, nil, false
	}
	size := int(binary.BigEndian.Uint16(b))
	if width == 4 {
		size = int(binary.BigEndian.Uint32(b))
	}
	if b = b[width:]; size > len(b) {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}
