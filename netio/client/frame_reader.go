package client

import (
	"errors"
	"fmt"
	"io"

	"github.com/apogee-mq/apogee/messages/remoting"
)

const firstBufferSize = 4 << 10

// FrameReader reads frames from a stream. Its buffer grows to suit the traffic, and then it allocates nothing.
type FrameReader struct {
	source     io.Reader
	buf        []byte
	start, end int
	frame      remoting.Frame
}

// NewFrameReader reads from source.
func NewFrameReader(source io.Reader) *FrameReader {
	return &FrameReader{source: source, buf: make([]byte, firstBufferSize)}
}

// Next returns the next frame, which lasts until the next call. The error is [io.EOF] only between frames.
func (r *FrameReader) Next() (*remoting.Frame, error) {
	if err := r.fill(remoting.PrefixSize); err != nil {
		return nil, err
	}
	total, _, err := remoting.Sizes(r.buf[r.start:])
	if err != nil {
		return nil, err
	}
	if total > remoting.MaxFrameSize {
		return nil, fmt.Errorf("%w: %d bytes is over the limit of %d", remoting.ErrMalformed, total, remoting.MaxFrameSize)
	}
	if err := r.fill(total); err != nil {
		return nil, err
	}
	r.start += total
	if err := r.frame.Decode(r.buf[r.start-total : r.start]); err != nil {
		return nil, err
	}
	return &r.frame, nil
}

// Buffered tells whether [FrameReader.Next] would return without reading.
func (r *FrameReader) Buffered() bool {
	if r.end-r.start < remoting.PrefixSize {
		return false
	}
	total, _, err := remoting.Sizes(r.buf[r.start:])
	return err != nil || total <= r.end-r.start
}

func (r *FrameReader) fill(size int) error {
	const busyBufferSize = 512 << 10
	held := r.buf[r.start:r.end]
	if len(held) >= size {
		return nil
	}
	if lastReadFilledIt := r.end == len(r.buf); size > len(r.buf) || lastReadFilledIt && len(r.buf) < busyBufferSize {
		r.buf = make([]byte, max(size, min(2*len(r.buf), remoting.MaxFrameSize)))
	}
	r.start, r.end = 0, copy(r.buf, held)
	n, err := io.ReadAtLeast(r.source, r.buf[r.end:], size-r.end)
	if r.end += n; r.end > 0 && errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
