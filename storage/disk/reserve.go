package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
)

// FullError says how short of space the disk is.
type FullError struct{ Free, Needed int64 }

func (e *FullError) Error() string {
	return fmt.Sprintf("the disk is full: %d bytes are free and %d are needed", e.Free, e.Needed)
}

// Reserve is a file that holds space for the writes that must work on a full disk, whoever filled it.
type Reserve struct {
	fs   FS
	dir  string
	want int64

	mu   sync.Mutex
	file File
	held atomic.Int64
}

// OpenReserve opens or makes the file, and fills it if there is room.
func OpenReserve(files FS, path string, size int64) (*Reserve, error) {
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = files.Create(path)
	}
	if err != nil {
		return nil, err
	}
	r := &Reserve{fs: files, dir: filepath.Dir(path), want: size, file: file}
	held, err := file.Size()
	if err == nil && held > size {
		held, err = size, file.Truncate(size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r.held.Store(held)
	_ = r.Refill(0) // sends will be refused, with the cause
	return r, nil
}

// Whole tells whether nothing is borrowed.
func (r *Reserve) Whole() bool { return r.held.Load() == r.want }

// Refill makes the reserve whole if that leaves spare bytes free. Otherwise it returns a [*FullError].
func (r *Reserve) Refill(spare int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.held.Load()
	if err := r.checkFree(r.want - held + spare); err != nil || held == r.want {
		return err
	}
	if err := r.file.Grow(held, r.want); err != nil {
		return errors.Join(err, r.file.Truncate(held))
	}
	r.held.Store(r.want)
	return nil
}

// Spend runs a write of about size bytes. If the disk is full, it lends that much and runs the write again.
func (r *Reserve) Spend(size int64, write func() error) error {
	const metadata = 256 << 10
	err := write()
	if !IsFull(err) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	held := max(r.held.Load()-size-metadata, 0)
	if err := r.file.Truncate(held); err != nil {
		return err
	}
	r.held.Store(held)
	if err := r.file.Sync(); err != nil { // a journalled file system frees blocks when it commits
		return err
	}
	return write()
}

func (r *Reserve) checkFree(needed int64) error {
	free, err := r.fs.FreeBytes(r.dir)
	if err == nil && free < needed {
		err = &FullError{Free: free, Needed: needed}
	}
	return err
}

// Close leaves the file for the next start.
func (r *Reserve) Close() error { return r.file.Close() }

// IsFull tells whether err comes from a lack of space.
func IsFull(err error) bool {
	_, full := errors.AsType[*FullError](err)
	return full || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
