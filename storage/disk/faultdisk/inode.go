package faultdisk

import (
	"bytes"
	"slices"
)

// sectorSize is what the disk writes whole or not at all.
const sectorSize = 512

// inode is a file: what reads see, what is on the disk, and the changes on their way from one to the other.
type inode struct {
	data, durable []byte
	unsynced      []change
}

// change is a sector's bytes at an offset or, without bytes, a new size.
type change struct {
	at     int
	sector []byte
}

func (c change) apply(data []byte) []byte {
	if c.sector == nil {
		return resized(data, c.at)
	}
	data = resized(data, max(len(data), c.at+len(c.sector)))
	copy(data[c.at:], c.sector)
	return data
}

// resized keeps the spare capacity zero, for growth and for mappings that reach past the end.
func resized(data []byte, size int) []byte {
	if size < len(data) {
		clear(data[size:])
	}
	return withCapacity(data, size)[:size]
}

func withCapacity(data []byte, size int) []byte {
	if size <= cap(data) {
		return data
	}
	return append(make([]byte, 0, max(size, 2*cap(data))), data...)
}

func (n *inode) resize(size int) {
	n.data = resized(n.data, size)
	n.unsynced = append(n.unsynced, change{at: size})
}

func (n *inode) write(at int, b []byte) {
	if len(b) == 0 {
		return
	}
	end := at + len(b)
	if end > len(n.data) {
		n.resize(end)
	}
	// Recovery writes the same bytes again under readers of the mapping, which is no race on a real disk.
	if !bytes.Equal(n.data[at:end], b) {
		copy(n.data[at:], b)
	}
	at -= at % sectorSize
	end = min((end+sectorSize-1)/sectorSize*sectorSize, len(n.data))
	for sector := range slices.Chunk(slices.Clone(n.data[at:end]), sectorSize) {
		n.unsynced = append(n.unsynced, change{at, sector})
		at += sectorSize
	}
}

func (n *inode) sync() {
	for _, c := range n.unsynced {
		n.durable = c.apply(n.durable)
	}
	n.unsynced = nil
}

// failSync marks sectors clean that were never written, as Linux does. They can still be read.
func (n *inode) failSync(survives func() bool) {
	n.unsynced = slices.DeleteFunc(n.unsynced, func(c change) bool { return c.sector != nil && !survives() })
}

func (n *inode) afterPowerLoss(survives func() bool) []byte {
	data := slices.Clone(n.durable)
	for _, c := range n.unsynced {
		if survives() {
			data = c.apply(data)
		}
	}
	return data
}
