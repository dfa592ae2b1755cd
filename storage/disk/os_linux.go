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

// Discard frees the blocks a few at a time. All at once, a file system that trims its device would hold every sync up,
// for half a second for each GiB. It makes no pauses, since expiry must keep up with the writer.
func (f osFile) Discard() error {
	const step = 4 << 20
	for size := f.unsharedSize() - step; size > 0; size -= step {
		if f.Truncate(size) != nil {
			break // closing frees the rest
		}
	}
	return f.Close()
}

// unsharedSize is 0 unless nobody else can read the file: a backup may have a link to it, or have it open.
func (f osFile) unsharedSize() (size int64) {
	_ = f.control("inspect", func(fd int) error {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil || stat.Nlink > 0 {
			return err
		}
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err != nil { // granted only to a sole opener
			return err
		}
		size = stat.Size
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		return err
	})
	return size
}
