package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// maxPartsPerWrite is the kernel's IOV_MAX.
const maxPartsPerWrite = 1024

// OS is the real file system. What it makes is private to the owner.
type OS struct {
	ReadOnly bool // opens files without the right to write
}

// Create implements [FS].
func (OS) Create(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Open implements [FS].
func (o OS) Open(path string) (File, error) {
	if o.ReadOnly {
		return open(path, os.O_RDONLY)
	}
	return open(path, os.O_RDWR)
}

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// List implements [FS].
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// MakeDir implements [FS].
func (o OS) MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := o.MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return o.SyncDir(parent)
}

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// FreeBytes implements [FS].
func (OS) FreeBytes(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

type osFile struct{ *os.File }

// control runs a system call, again if a signal interrupts it, while the descriptor cannot be closed.
func (f osFile) control(op string, call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
	}); closed != nil {
		err = closed
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}

func (f osFile) WriteAt(offset int64, parts ...[]byte) error {
	return f.control("write", func(fd int) error {
		for len(parts) > 0 {
			n, err := unix.Pwritev(fd, parts[:min(len(parts), maxPartsPerWrite)], offset)
			if err != nil {
				return err
			}
			offset += int64(n)
			for len(parts) > 0 && n >= len(parts[0]) {
				n, parts = n-len(parts[0]), parts[1:]
			}
			if n > 0 {
				parts = append([][]byte{parts[0][n:]}, parts[1:]...)
			}
		}
		return nil
	})
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Map(size int64) (Mapping, error) {
	m, err := mmap.MapRegion(f.File, int(size), mmap.RDONLY, 0, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "mmap", Path: f.Name(), Err: err}
	}
	return &osMapping{m}, nil
}

type osMapping struct{ mmap.MMap }

func (m *osMapping) Bytes() []byte { return m.MMap }

func (m *osMapping) Close() error { return m.Unmap() }

func (m *osMapping) Prefetch(offset, size int64) {
	_ = unix.Madvise(m.MMap[offset:offset+size], unix.MADV_WILLNEED) // only advice
}

func (m *osMapping) Resident(offset int64) bool {
	var state byte
	page := &m.MMap[offset&^int64(os.Getpagesize()-1)]
	_, _, errno := unix.RawSyscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(page)), 1, uintptr(unsafe.Pointer(&state)))
	return errno == 0 && state&1 != 0
}
