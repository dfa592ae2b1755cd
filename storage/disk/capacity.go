package disk

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Capacity is the room on a file system, in bytes. What it keeps for root is in neither figure.
type Capacity struct{ Used, Free int64 }

// CapacityOf measures the file system that holds a directory.
func CapacityOf(dir string) (Capacity, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Capacity{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(stat.Bsize)
	return Capacity{Used: int64((stat.Blocks - stat.Bfree) * block), Free: int64(stat.Bavail * block)}, nil
}

// UsedRatio is from 0 to 1, as df reckons it.
func (c Capacity) UsedRatio() float64 { return float64(c.Used) / float64(max(c.Used+c.Free, 1)) }
