package record

import (
	"encoding/binary"
	"fmt"
)

// batchItemOverhead is an item's size, magic, checksum, flag, body size and properties size.
const batchItemOverhead = 22

// BatchItem is one message in the body of a batch send.
type BatchItem struct {
	Flag       int32
	Body       []byte
	Properties Properties
}

// CutBatchItem splits off the item that starts a batch body.
func CutBatchItem(b []byte) (item BatchItem, rest []byte, err error) {
	be := binary.BigEndian
	if len(b) >= batchItemOverhead {
		bodyEnd := 20 + int(be.Uint32(b[16:]))
		if bodyEnd+2 <= len(b) {
			if end := bodyEnd + 2 + int(be.Uint16(b[bodyEnd:])); end <= len(b) {
				return BatchItem{Flag: int32(be.Uint32(b[12:])), Body: b[20:bodyEnd], Properties: b[bodyEnd+2 : end : end]}, b[end:], nil
			}
		}
	}
	return item, nil, fmt.Errorf("%w: an item runs past the last %d bytes of its batch", ErrMalformed, len(b))
}

// Append encodes the item.
func (item BatchItem) Append(dst []byte) []byte {
	be := binary.BigEndian
	b := be.AppendUint32(dst, uint32(batchItemOverhead+len(item.Body)+len(item.Properties)))
	b = be.AppendUint32(be.AppendUint64(b, 0), uint32(item.Flag))
	b = append(be.AppendUint32(b, uint32(len(item.Body))), item.Body...)
	return append(be.AppendUint16(b, uint16(len(item.Properties))), item.Properties...)
}
