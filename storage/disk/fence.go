package disk

import (
	"errors"
	"sync"
)

// ErrFenced is what a change gets after [Fence.Raise].
var ErrFenced = errors.New("the store is being reopened")

// Fence is a file system whose changes can be cut off, so that the leftovers of a failed store
// cannot disturb its recovery. Reads go on.
type Fence struct {
	FS
	mu     sync.RWMutex
	raised bool
}

// Raise waits for the changes under way and refuses all later ones.
func (f *Fence) Raise() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.raised = true
}

func (f *Fence) pass(change func() error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.raised {
		return ErrFenced
	}
	return change()
}

// Create implements [FS].
func (f *Fence) Create(path string) (file File, err error) {
	err = f.pass(func() (err error) {
		file, err = f.FS.Create(path)
		return err
	})
	return f.wrap(file, err)
}

// Open implements [FS].
func (f *Fence) Open(path string) (File, error) { return f.wrap(f.FS.Open(path)) }

// Rename implements [FS].
func (f *Fence) Rename(from, to string) error {
	return f.pass(func() error { return f.FS.Rename(from, to) })
}

// Remove implements [FS].
func (f *Fence) Remove(path string) error { return f.pass(func() error { return f.FS.Remove(path) }) }

func (f *Fence) wrap(file File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return fencedFile{file, f}, nil
}

type fencedFile struct {
	File
	fence *Fence
}

func (f fencedFile) WriteAt(offset int64, parts ...[]byte) error {
	return f.fence.pass(func() error { return f.File.WriteAt(offset, parts...) })
}

func (f fencedFile) Sync() error { return f.fence.pass(f.File.Sync) }

func (f fencedFile) Truncate(size int64) error {
	return f.fence.pass(func() error { return f.File.Truncate(size) })
}

func (f fencedFile) Grow(from, to int64) error {
	return f.fence.pass(func() error { return f.File.Grow(from, to) })
}
