package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"net/netip"
)

// Message is what a record holds before the log's writer stamps it.
type Message struct {
	Topic            []byte
	Body             []byte
	Properties       Properties
	BornHost         netip.AddrPort
	StoreHost        netip.AddrPort
	BornTime         int64
	PreparedPosition int64 // of the half message that this one commits
	QueueID          int32
	Flag             int32
	SysFlag          int32
	ReconsumeTimes   int32
}

// MaxSize bounds the size of the message's record.
func (m *Message) MaxSize() int {
	const ipv6AndLongTopic = 2*12 + 1
	return minSize + ipv6AndLongTopic + len(m.Topic) + len(m.Body) + len(m.Properties)
}

// Append encodes the message. Its properties must be within [MaxPropertiesSize].
func (m *Message) Append(dst []byte) []byte {
	be := binary.BigEndian
	magic, sysFlag := uint32(magicShortTopic), m.SysFlag&^(FlagBornIPv6|FlagStoreIPv6)
	if len(m.Topic) > math.MaxInt8 {
		magic = magicLongTopic
	}
	if m.BornHost.Addr().Is6() {
		sysFlag |= FlagBornIPv6
	}
	if m.StoreHost.Addr().Is6() {
		sysFlag |= FlagStoreIPv6
	}

	b := append(dst, make([]byte, atBornHost)...)
	head := b[len(dst):]
	be.PutUint32(head[atMagic:], magic)
	be.PutUint32(head[atBodyCRC:], BodyCRC(m.Body))
	be.PutUint32(head[atQueueID:], uint32(m.QueueID))
	be.PutUint32(head[atFlag:], uint32(m.Flag))
	be.PutUint32(head[atSysFlag:], uint32(sysFlag))
	be.PutUint64(head[atBornTime:], uint64(m.BornTime))
	b = be.AppendUint64(appendHost(b, m.BornHost), 0)
	b = be.AppendUint32(appendHost(b, m.StoreHost), uint32(m.ReconsumeTimes))
	b = be.AppendUint64(b, uint64(m.PreparedPosition))
	b = append(be.AppendUint32(b, uint32(len(m.Body))), m.Body...)
	if magic == magicLongTopic {
		b = append(b, byte(len(m.Topic)>>8))
	}
	b = append(append(b, byte(len(m.Topic))), m.Topic...)
	b = append(be.AppendUint16(b, uint16(len(m.Properties))), m.Properties...)
	be.PutUint32(b[len(dst):], uint32(len(b)-len(dst)))
	return b
}

// BodyCRC is the checksum that clients may compare with [Record.BodyCRC].
func BodyCRC(body []byte) uint32 { return crc32.ChecksumIEEE(body) & math.MaxInt32 }

func appendHost(b []byte, host netip.AddrPort) []byte {
	switch addr := host.Addr(); {
	case addr.Is4():
		ip := addr.As4()
		b = append(b, ip[:]...)
	case addr.Is6():
		ip := addr.As16()
		b = append(b, ip[:]...)
	default:
		b = append(b, 0, 0, 0, 0)
	}
	return binary.BigEndian.AppendUint32(b, uint32(host.Port()))
}
