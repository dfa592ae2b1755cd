package record

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
)

// AppendID appends the offset message id of the record at a position of a broker's log.
func AppendID(dst []byte, broker netip.AddrPort, position int64) []byte {
	const digits = "0123456789ABCDEF"
	var raw [28]byte
	for _, c := range binary.BigEndian.AppendUint64(appendHost(raw[:0], broker), uint64(position)) {
		dst = append(dst, digits[c>>4], digits[c&15])
	}
	return dst
}

// ParseID undoes [AppendID].
func ParseID(id string) (broker netip.AddrPort, position int64, err error) {
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != 16 && len(raw) != 28 {
		return broker, 0, fmt.Errorf("%.64q is not an offset message id, which has 32 or 56 hex digits", id)
	}
	addr, _ := netip.AddrFromSlice(raw[:len(raw)-12])
	port := binary.BigEndian.Uint32(raw[len(raw)-12:])
	return netip.AddrPortFrom(addr, uint16(port)), int64(binary.BigEndian.Uint64(raw[len(raw)-8:])), nil
}
