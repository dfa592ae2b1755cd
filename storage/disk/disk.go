// Package disk is the narrow seam between the store and its files, so that tests can lose power and fail calls.
package disk

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
)

// FS is the file operations that the store needs. A new, renamed or removed name is durable only after SyncDir.
type FS interface {
	// Create makes an empty file, or empties an existing one.
	Create(path string) (File, error)
	Open(path string) (File, error)
	// List returns a directory's names, sorted.
	List(dir string) ([]string, error)
	// MakeDir durably makes a directory and its parents.
	MakeDir(dir string) error
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
	FreeBytes(dir string) (int64, error)
}

// File is an open file. Its contents and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteAt writes the parts one after another.
	WriteAt(offset int64, parts ...[]byte) error
	Sync() error
	Size() (int64, error)
	Truncate(size int64) error
	// Grow extends the file from one size to another with zeros that later writes have room for.
	Grow(from, to int64) error
	// Discard closes a file that has been removed and is no longer mapped, sparing the syncs of other files. It may be slow.
	Discard() error
	// Map maps size bytes for reading, which may be more than the file has yet. The mapping outlives Close.
	Map(size int64) (Mapping, error)
}

// Mapping is a read-only view of a file. Touch its bytes only inside [Guard].
type Mapping interface {
	io.Closer
	Bytes() []byte
	// Resident tells whether reading at an offset would do without the disk.
	Resident(offset int64) bool
	// Prefetch asks for a stretch to be brought into memory, without waiting for it. It starts at a multiple of 64 KiB.
	Prefetch(offset, size int64)
}

// ErrFault means that mapped bytes could not be read: the file was shortened, or the disk failed.
var ErrFault = errors.New("mapped bytes are unreadable")

// Guard runs read, and turns a fault in mapped memory into [ErrFault].
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrFault
		default:
			panic(reason)
		}
	}()
	return read()
}

// TempSuffix marks a file that [WriteFile] has not finished.
const TempSuffix = ".tmp"

// WriteFile replaces a file atomically and durably.
func WriteFile(fs FS, path string, parts ...[]byte) error {
	temp := path + TempSuffix
	f, err := fs.Create(temp)
	if err != nil {
		return err
	}
	if err = f.WriteAt(0, parts...); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fs.Rename(temp, path)
	}
	if err != nil {
		_ = fs.Remove(temp) // only to give the space back; opening the store removes it too
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}

// ReadFile reads a whole file.
func ReadFile(fs FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	return data, err
}

// PositionName is the name of the file that starts at a log position. Names sort as positions do.
func PositionName(position int64) string { return fmt.Sprintf("%020d", position) }

// ParsePositionName undoes [PositionName].
func ParsePositionName(name string) (position int64, ok bool) {
	_, err := fmt.Sscanf(name, "%d", &position)
	return position, err == nil && position >= 0 && PositionName(position) == name
}
