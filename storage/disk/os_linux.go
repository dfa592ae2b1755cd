package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f osFile) Sync() error { return f.control("sync", unix.Fdatasync) }

func (f osFile) Grow(from, to int64) error {
	err := f.control("allocate", func(fd int) error { return unix.Fallocate(fd, 0, from, to-from) })
	if errors.Is(err, errors.ErrUnsupported) { // NFS before 4.2, and some FUSE file systems
		return f.Truncate(to)
	}
	return err
}
