package remoting

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonHeader scans a JSON header in place. Every default client sends one with each message, and a
// general decoder costs more than all the rest of a send. The first fault ends the input.
type jsonHeader struct {
	text  []byte
	at    int
	frame *Frame
	err   error
}

func (f *Frame) decodeJSONHeader(text []byte) error {
	h := jsonHeader{text: text, frame: f}
	for more := h.open('{', '}'); more; more = h.next('}') {
		switch key := h.key(); string(key) {
		case "code":
			f.Code = h.int32()
		case "opaque":
			f.Opaque = h.int32()
		case "flag":
			f.Flag = h.int32()
		case "version":
			f.Version = h.int32()
		case "language":
			f.Language = LanguageNamed(h.scalar())
		case "remark":
			f.Remark = h.scalar()
		case "extFields":
			h.fields()
		default:
			h.skip(1)
		}
	}
	if h.peek(); h.at < len(h.text) {
		h.fail("the end")
	}
	return h.err
}

func (h *jsonHeader) fields() {
	if h.peek() != '{' {
		if h.scalar() != nil {
			h.fail("an object")
		}
		return
	}
	for more := h.open('{', '}'); more; more = h.next('}') {
		h.plainFields()
		key := h.key()
		if value := h.scalar(); value != nil {
			if err := h.frame.addField(key, value); err != nil {
				h.stop(err)
			}
		}
	}
}

// plainFields takes a run of members of the form "key":"value", with no spaces or escapes, in one tight loop.
// It stops before any other member, and before the last.
func (h *jsonHeader) plainFields() {
	text, at, fields := h.text, h.at, h.frame.Fields
	for len(fields) < MaxFields && at < len(text) && text[at] == '"' {
		keyEnd := at + 2 // as in all of a send's fields
		if keyEnd >= len(text) || text[keyEnd] != '"' || text[at+1]-'a' >= 26 {
			keyEnd = plainEnd(text, at+1)
		}
		if keyEnd+3 > len(text) || string(text[keyEnd:keyEnd+3]) != `":"` {
			break
		}
		valueEnd := plainEnd(text, keyEnd+3)
		if valueEnd+2 > len(text) || string(text[valueEnd:valueEnd+2]) != `",` {
			break
		}
		fields = append(fields, Field{text[at+1 : keyEnd], text[keyEnd+3 : valueEnd]})
		at = valueEnd + 2
	}
	h.at, h.frame.Fields = at, fields
}

func (h *jsonHeader) skip(depth int) {
	first := h.peek()
	switch {
	case first != '{' && first != '[':
		h.scalar()
	case depth >= MaxJSONDepth:
		h.stop(fmt.Errorf("%w: the JSON header nests deeper than the limit of %d", ErrMalformed, MaxJSONDepth))
	default:
		last := first + 2 // '}' or ']'
		for more := h.open(first, last); more; more = h.next(last) {
			if first == '{' {
				h.key()
			}
			h.skip(depth + 1)
		}
	}
}

func (h *jsonHeader) fail(wanted string) {
	h.stop(fmt.Errorf("%w: expected %s at byte %d of the JSON header", ErrMalformed, wanted, h.at))
}

func (h *jsonHeader) stop(err error) {
	if h.err == nil {
		h.err = err
	}
	h.at = len(h.text)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (h *jsonHeader) peek() byte {
	for ; h.at < len(h.text); h.at++ {
		if c := h.text[h.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (h *jsonHeader) accept(c byte) bool {
	if h.peek() != c {
		return false
	}
	h.at++
	return true
}

func (h *jsonHeader) expect(c byte) bool {
	if h.accept(c) {
		return true
	}
	h.fail("'" + string(c) + "'")
	return false
}

// open enters an object or array, and next steps through it. Both tell whether a member follows.
func (h *jsonHeader) open(first, last byte) bool { return h.expect(first) && !h.accept(last) }

func (h *jsonHeader) next(last byte) bool { return h.accept(',') || !h.accept(last) && h.expect(',') }

func (h *jsonHeader) key() []byte {
	if text, at := h.text, h.at; at < len(text) && text[at] == '"' {
		if end := plainEnd(text, at+1); end+2 <= len(text) && string(text[end:end+2]) == `":` {
			h.at = end + 2
			return text[at+1 : end]
		}
	}
	if !h.expect('"') {
		return nil
	}
	key := h.restOfString()
	h.expect(':')
	return key
}

func (h *jsonHeader) int32() int32 {
	const mostDigits = 9
	text, at, plain := h.text, h.at, int32(0)
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		plain = plain*10 + int32(text[at]-'0')
	}
	if at > h.at && at-h.at <= mostDigits && at < len(text) && !isLiteralByte(text[at]) {
		h.at = at
		return plain
	}
	n, ok := ParseInt(h.scalar())
	if !ok || n != int64(int32(n)) {
		h.fail("a 32-bit integer")
	}
	return int32(n)
}

// scalar returns a string's content, a number's or boolean's text, or nil for null.
func (h *jsonHeader) scalar() []byte {
	if h.accept('"') {
		return h.restOfString()
	}
	start := h.at
	for h.at < len(h.text) && isLiteralByte(h.text[h.at]) {
		h.at++
	}
	literal := h.text[start:h.at]
	if len(literal) == 0 {
		h.fail("a value")
	}
	if string(literal) == "null" {
		return nil
	}
	return literal
}

func isLiteralByte(c byte) bool {
	return c-'0' <= 9 || c-'a' < 26 || c == '-' || c == '+' || c == '.' || c == 'E'
}

// restOfString reads up to the closing quote. Only a string with escapes is copied.
func (h *jsonHeader) restOfString() []byte {
	text, at, out := h.text, h.at, h.frame.unescaped
	start := len(out)
	for end := plainEnd(text, at); end < len(text); end = plainEnd(text, at) {
		if text[end] == '"' && at == h.at {
			h.at = end + 1
			return text[at:end]
		}
		out = append(out, text[at:end]...)
		switch {
		case text[end] == '"':
			h.at, h.frame.unescaped = end+1, out
			return out[start:len(out):len(out)]
		case end+6 <= len(text) && string(text[end+1:end+5]) == "u000" && text[end+5]-'0' <= 9: // properties' separators
			out, at = append(out, text[end+5]-'0'), end+6
		default:
			r, size := unescape(text[end+1:])
			if size == 0 {
				h.at = end
				h.fail("an escape")
				return nil
			}
			out, at = utf8.AppendRune(out, r), end+1+size
		}
	}
	h.at = len(text)
	h.fail("a closing quote")
	return nil
}

// plainEnd finds the next quote or backslash, eight bytes at a time.
func plainEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads what follows a backslash. The size is 0 if that is no escape.
func unescape(b []byte) (r rune, size int) {
	if len(b) > 0 && shortEscapes[b[0]] != 0 {
		return rune(shortEscapes[b[0]]), 1
	}
	r, ok := codeUnit(b)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) && len(b) > 5 && b[5] == '\\' {
		low, _ := codeUnit(b[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 11
		}
	}
	return r, 5
}

// codeUnit reads "uXXXX".
func codeUnit(b []byte) (r rune, ok bool) {
	if len(b) < 5 || b[0] != 'u' {
		return 0, false
	}
	for _, c := range b[1:5] {
		switch lower := c | 0x20; {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case lower-'a' <= 5:
			r = r<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}
