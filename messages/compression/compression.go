// Package compression undoes what producers do to large bodies. Brokers store a body as it came.
package compression

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Expand returns the plain form of a body in gzip, zlib, LZ4 or Zstandard, unless that has more than limit bytes.
// It goes by the first bytes, since RocketMQ's proxy flags gzip as zlib, and SDKs call zlib gzip.
func Expand(body []byte, limit int) ([]byte, error) {
	plain, err := open(body, limit)
	if err != nil {
		return nil, fmt.Errorf("the compressed body is damaged: %w", err)
	}
	defer plain.Close()
	expanded, err := io.ReadAll(io.LimitReader(plain, int64(limit)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the compressed body is damaged: %w", err)
	case len(expanded) > limit:
		return nil, fmt.Errorf("the compressed body expands to more than %d bytes", limit)
	}
	return expanded, nil
}

func open(body []byte, limit int) (io.ReadCloser, error) {
	const usualWindow = 8 << 20
	source := bytes.NewReader(body)
	switch {
	case bytes.HasPrefix(body, []byte{0x1F, 0x8B}):
		return gzip.NewReader(source)
	case bytes.HasPrefix(body, []byte{0x04, 0x22, 0x4D, 0x18}):
		return io.NopCloser(lz4.NewReader(source)), nil
	case bytes.HasPrefix(body, []byte{0x28, 0xB5, 0x2F, 0xFD}):
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(max(limit, usualWindow))))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return zlib.NewReader(source)
}
