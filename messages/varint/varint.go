// Package varint reads and writes the compact payloads of log entries and snapshots.
package varint

import (
	"encoding/binary"
	"errors"
)

// ErrShort means that a payload ends before its last value.
var ErrShort = errors.New("the payload is cut short")

// Writer appends values.
type Writer []byte

// Int appends signed integers.
func (w *Writer) Int(values ...int64) {
	for _, v := range values {
		*w = binary.AppendVarint(*w, v)
	}
}

// Len appends a count.
func (w *Writer) Len(n int) { w.Int(int64(n)) }

// Bytes appends bytes and their count.
func (w *Writer) Bytes(b []byte) {
	w.Len(len(b))
	*w = append(*w, b...)
}

// String appends text and its size.
func (w *Writer) String(s string) {
	w.Len(len(s))
	*w = append(*w, s...)
}

// Reader reads what a [Writer] wrote. After a short read it returns zeros, so callers check once.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err is [ErrShort] once a read has failed.
func (r *Reader) Err() error { return r.err }

// More tells whether bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Int reads a signed integer.
func (r *Reader) Int() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.rest, r.err = nil, ErrShort
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Len reads a count of things that each take at least a byte.
func (r *Reader) Len() int {
	n := r.Int()
	if n < 0 || n > int64(len(r.rest)) {
		r.rest, r.err = nil, ErrShort
		return 0
	}
	return int(n)
}

// Bytes reads bytes without copying them.
func (r *Reader) Bytes() []byte {
	n := r.Len()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads what [Writer.String] wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }
