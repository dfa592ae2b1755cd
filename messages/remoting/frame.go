// Package remoting is RocketMQ's Remoting protocol: frames, codes, header fields and JSON bodies.
//
// Decoding allocates nothing and aliases its input; encoding appends to the caller's buffer.
package remoting

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Limits on one frame.
const (
	MaxFrameSize  = 16 << 20 // with its length prefix; Java clients hang up on more
	MaxHeaderSize = 1 << 20
	MaxFields     = 256
	MaxJSONDepth  = 32
)

// PrefixSize is how many bytes of a frame tell its sizes.
const PrefixSize = 8

// Version is the RocketMQ release that we report, 5.5.1, as an ordinal and by name.
const (
	Version     = 515
	VersionName = "V5_5_1"
)

// Bits of [Head.Flag].
const (
	FlagResponse = 1
	FlagOneWay   = 2
)

// ErrMalformed means that bytes are not a frame. The connection cannot go on.
var ErrMalformed = errors.New("malformed frame")

// Head is the part of a header that every frame has.
type Head struct {
	Code   int32
	Opaque int32
	Flag   int32
	Binary bool // the header is in the binary form, not JSON
}

// IsResponse tells a response from a request.
func (h Head) IsResponse() bool { return h.Flag&FlagResponse != 0 }

// IsOneWay tells whether the sender wants no response.
func (h Head) IsOneWay() bool { return h.Flag&FlagOneWay != 0 }

// Response is the head that answers h with a status.
func (h Head) Response(status int32) Head {
	return Head{Code: status, Opaque: h.Opaque, Flag: FlagResponse, Binary: h.Binary}
}

// Frame is a decoded request or response. Its bytes alias the input and the frame's own scratch
// space, so they last until either is reused; [Frame.Clone] keeps them.
type Frame struct {
	Head
	Language Language
	Version  int32
	Remark   []byte
	Fields   Fields
	Body     []byte

	unescaped []byte
}

// Sizes reads a frame's prefix. The frame takes total bytes, and its body starts at bodyAt.
// A total above [MaxFrameSize] is the caller's to refuse, since it can still answer.
func Sizes(prefix []byte) (total, bodyAt int, err error) {
	total = 4 + int(binary.BigEndian.Uint32(prefix))
	headerSize := int(binary.BigEndian.Uint32(prefix[4:]) & 0xFFFFFF)
	bodyAt = PrefixSize + headerSize
	switch {
	case prefix[4] > 1:
		err = fmt.Errorf("%w: header type %d is neither JSON (0) nor binary (1)", ErrMalformed, prefix[4])
	case bodyAt > total:
		err = fmt.Errorf("%w: a header of %d bytes in a frame of %d", ErrMalformed, headerSize, total)
	case headerSize > MaxHeaderSize:
		err = fmt.Errorf("%w: a header of %d bytes is over the limit of %d", ErrMalformed, headerSize, MaxHeaderSize)
	}
	return total, bodyAt, err
}

// Decode reads the frame that starts b. It needs the whole header; the body is as much as b holds of it.
func (f *Frame) Decode(b []byte) error {
	if len(b) < PrefixSize {
		return fmt.Errorf("%w: only %d bytes", ErrMalformed, len(b))
	}
	total, bodyAt, err := Sizes(b)
	if err != nil {
		return err
	}
	if len(b) < bodyAt {
		return fmt.Errorf("%w: the header is cut short", ErrMalformed)
	}
	f.Head, f.Language, f.Version, f.Remark = Head{Binary: b[4] == 1}, LanguageOther, 0, nil
	f.Fields, f.unescaped = f.Fields[:0], f.unescaped[:0]
	f.Body = b[bodyAt:min(total, len(b))]
	if f.Binary {
		return f.decodeBinaryHeader(b[PrefixSize:bodyAt])
	}
	return f.decodeJSONHeader(b[PrefixSize:bodyAt])
}

// Clone returns a frame that owns its bytes.
func (f *Frame) Clone() *Frame {
	size := 0
	for _, field := range f.Fields {
		size += len(field.Key) + len(field.Value)
	}
	text := make([]byte, 0, size)
	keep := func(b []byte) []byte {
		text = append(text, b...)
		return slices.Clip(text[len(text)-len(b):])
	}
	fields := make(Fields, len(f.Fields))
	for i, field := range f.Fields {
		fields[i] = Field{keep(field.Key), keep(field.Value)}
	}
	return &Frame{
		Head: f.Head, Language: f.Language, Version: f.Version,
		Remark: bytes.Clone(f.Remark), Fields: fields, Body: bytes.Clone(f.Body),
	}
}

// Err is nil for a successful response, and otherwise an [*Error] with its status and remark.
func (f *Frame) Err() error {
	if f.Code == Success {
		return nil
	}
	return &Error{Status: f.Code, Remark: string(f.Remark)}
}

func (f *Frame) addField(key, value []byte) error {
	if len(f.Fields) == MaxFields {
		return fmt.Errorf("%w: more than the limit of %d header fields", ErrMalformed, MaxFields)
	}
	f.Fields = append(f.Fields, Field{key, value})
	return nil
}
