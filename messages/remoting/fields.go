package remoting

import (
	"bytes"
	"math"
	"strconv"
)

// Field is one entry of a header's extFields.
type Field struct{ Key, Value []byte }

// Fields are a header's extFields, in the order received.
type Fields []Field

// Get returns a field's value, or nil. The last of a repeated key counts, as it does for every other reader.
func (fs Fields) Get(key string) []byte {
	for i := len(fs) - 1; i >= 0; i-- {
		if string(fs[i].Key) == key {
			return fs[i].Value
		}
	}
	return nil
}

// Map copies the fields.
func (fs Fields) Map() map[string]string {
	m := make(map[string]string, len(fs))
	for _, field := range fs {
		m[string(field.Key)] = string(field.Value)
	}
	return m
}

// FieldReader gives fields their types. It remembers the first missing or bad one, so callers check once.
type FieldReader struct {
	fields Fields
	err    error
}

// Reader starts reading the fields.
func (fs Fields) Reader() FieldReader { return FieldReader{fields: fs} }

// Err is an INVALID_PARAMETER error that names the first bad field, or nil.
func (r *FieldReader) Err() error { return r.err }

// Bytes reads a required field without copying it.
func (r *FieldReader) Bytes(key string) []byte {
	value := r.fields.Get(key)
	if len(value) == 0 && r.err == nil {
		r.err = Errorf(InvalidParameter, "header field %s is missing", key)
	}
	return value
}

// String reads a required field.
func (r *FieldReader) String(key string) string { return string(r.Bytes(key)) }

// StringOr reads an optional field.
func (r *FieldReader) StringOr(key, absent string) string {
	if value := r.fields.Get(key); len(value) > 0 {
		return string(value)
	}
	return absent
}

// Int64 reads a required field.
func (r *FieldReader) Int64(key string) int64 { return r.parse(key, r.Bytes(key), 0, math.MaxInt64) }

// Int64Or reads an optional field.
func (r *FieldReader) Int64Or(key string, absent int64) int64 {
	return r.parse(key, r.fields.Get(key), absent, math.MaxInt64)
}

// Int32 reads a required field.
func (r *FieldReader) Int32(key string) int32 {
	return int32(r.parse(key, r.Bytes(key), 0, math.MaxInt32))
}

// Int32Or reads an optional field.
func (r *FieldReader) Int32Or(key string, absent int32) int32 {
	return int32(r.parse(key, r.fields.Get(key), int64(absent), math.MaxInt32))
}

// BoolOr reads an optional field. As in Java, anything but "true" is false.
func (r *FieldReader) BoolOr(key string, absent bool) bool {
	if value := r.fields.Get(key); len(value) > 0 {
		return isTrue(value)
	}
	return absent
}

func isTrue(value []byte) bool { return bytes.EqualFold(value, []byte("true")) }

func (r *FieldReader) parse(key string, value []byte, absent, limit int64) int64 {
	if len(value) == 0 {
		return absent
	}
	n, ok := ParseInt(value)
	if (!ok || n > limit || n < -limit-1) && r.err == nil {
		r.err = Errorf(InvalidParameter, "header field %s is %.40q, not an integer up to %d", key, value, limit)
	}
	return n
}

// ParseInt reads a decimal integer, several times faster than strconv when it is short and positive.
func ParseInt(b []byte) (n int64, ok bool) {
	for i, c := range b {
		if c-'0' > 9 || i == 18 {
			n, err := strconv.ParseInt(string(b), 10, 64)
			return n, err == nil
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(b) > 0
}
