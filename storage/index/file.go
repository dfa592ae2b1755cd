package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync/atomic"

	"github.com/apogee-mq/apogee/storage/disk"
)

const (
	blockSize  = 16 << 10
	footerSize = 8
)

var le = binary.LittleEndian

var errDamaged = errors.New("the file is shortened or fails its checksum")

// File is a run's index on disk: data, a checksum for each block, and the data's size. A block is
// verified when it is first read, so opening costs nothing however large the file.
type File struct {
	mapping  disk.Mapping
	size     int
	seed     uint32
	verified []atomic.Bool
}

func blockCount(size int) int { return (size + blockSize - 1) / blockSize }

func blockChecksum(data []byte, block int, seed uint32) uint32 {
	return crc32.Update(seed+uint32(block), crc32.IEEETable, data[block*blockSize:min((block+1)*blockSize, len(data))])
}

func writeFile(fs disk.FS, path string, seed uint32, data []byte) error {
	var checks []byte
	for block := range blockCount(len(data)) {
		checks = le.AppendUint32(checks, blockChecksum(data, block, seed))
	}
	return disk.WriteFile(fs, path, data, le.AppendUint64(checks, uint64(len(data))))
}

func openFile(fs disk.FS, path string, seed uint32) (*File, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	total, err := file.Size()
	if err != nil {
		return nil, err
	}
	var footer [footerSize]byte
	if _, err := file.ReadAt(footer[:], total-footerSize); err != nil {
		return nil, errDamaged
	}
	size := int(le.Uint64(footer[:]))
	if size <= 0 || size > int(total) || size+4*blockCount(size)+footerSize != int(total) {
		return nil, errDamaged
	}
	mapping, err := file.Map(total)
	if err != nil {
		return nil, err
	}
	return &File{mapping: mapping, size: size, seed: seed, verified: make([]atomic.Bool, blockCount(size))}, nil
}

// View returns verified bytes, which are valid only during the visit that gave the file.
func (f *File) View(at, size int) ([]byte, error) {
	if at < 0 || size < 0 || at+size > f.size {
		return nil, errDamaged
	}
	all := f.mapping.Bytes()
	for block := at / blockSize; block < blockCount(at+size); block++ {
		if !f.verified[block].Load() {
			if blockChecksum(all[:f.size], block, f.seed) != le.Uint32(all[f.size+4*block:]) {
				return nil, errDamaged
			}
			f.verified[block].Store(true)
		}
	}
	return all[at : at+size], nil
}

// count reads the number that every index starts with.
func (f *File) count() (int, error) {
	b, err := f.View(0, 4)
	if err != nil {
		return 0, err
	}
	return int(le.Uint32(b)), nil
}
