// Package faultdisk is a file system in memory, for tests, that loses power and fails calls as a real one may.
//
// What was synced survives [Disk.Reboot]. Of the rest, any sector, change of size or directory entry may
// survive or not, whatever their order, as the seed decides. Any number of goroutines may use a [Disk].
package faultdisk

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/apogee-mq/apogee/storage/disk"
)

// Disk implements [disk.FS].
type Disk struct {
	mu       sync.Mutex
	random   *rand.Rand
	dirs     map[string]*directory
	capacity int64
	handles  int

	off, ignoreSyncs bool
	keepOnlySynced   bool
	intercept        func(Op) error
	stalled          chan struct{}
}

type directory struct {
	files, durable map[string]*inode
	unsynced       []relink
}

// relink is one atomic change of a directory. Either name may be empty.
type relink struct {
	from, to string
	node     *inode
}

func (r relink) apply(files map[string]*inode) {
	delete(files, r.from)
	if r.to != "" {
		files[r.to] = r.node
	}
}

func newDirectory() *directory {
	return &directory{files: map[string]*inode{}, durable: map[string]*inode{}}
}

func (d *directory) change(r relink) {
	r.apply(d.files)
	d.unsynced = append(d.unsynced, r)
}

// New makes an empty disk of 1 TiB.
func New(seed uint64) *Disk {
	return &Disk{random: rand.New(rand.NewPCG(seed, 0)), dirs: map[string]*directory{}, capacity: 1 << 40}
}

// Reboot cuts the power for good, and returns a disk that holds what survived.
// It has the same capacity, and ignores syncs if this one did, but has no other faults.
func (d *Disk) Reboot() *Disk {
	d.CutPower()
	d.mu.Lock()
	defer d.mu.Unlock()
	next := New(d.random.Uint64())
	next.capacity, next.ignoreSyncs = d.capacity, d.ignoreSyncs
	for _, path := range slices.Sorted(maps.Keys(d.dirs)) {
		names, survives := maps.Clone(d.dirs[path].durable), d.luck()
		for _, r := range d.dirs[path].unsynced {
			if survives() {
				r.apply(names)
			}
		}
		dir := newDirectory()
		for _, name := range slices.Sorted(maps.Keys(names)) {
			data := names[name].afterPowerLoss(d.luck())
			dir.files[name] = &inode{data: data, durable: slices.Clone(data)}
		}
		dir.durable, next.dirs[path] = maps.Clone(dir.files), dir
	}
	return next
}

// KeepOnlySynced leaves nothing to chance at the next [Disk.Reboot].
func (d *Disk) KeepOnlySynced() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keepOnlySynced = true
}

// luck decides which unsynced changes of one file or directory survive: none, all, the first few, or any.
func (d *Disk) luck() func() bool {
	if d.keepOnlySynced {
		return func() bool { return false }
	}
	if d.random.IntN(4) == 0 {
		left := d.random.IntN(8)
		return func() bool { left--; return left >= 0 }
	}
	odds := []float64{0, 0.5, 0.9, 1}[d.random.IntN(4)]
	return func() bool { return d.random.Float64() < odds }
}

func (d *Disk) find(path string) (dir *directory, name string, node *inode) {
	if dir, name = d.dirs[filepath.Dir(path)], filepath.Base(path); dir != nil {
		node = dir.files[name]
	}
	return dir, name, node
}

// Create implements [disk.FS].
func (d *Disk) Create(path string) (f disk.File, err error) {
	err = d.do(Op{Create, path}, func() error {
		dir, name, node := d.find(path)
		switch {
		case dir == nil:
			return fs.ErrNotExist
		case node == nil:
			node = &inode{}
			dir.change(relink{to: name, node: node})
		default:
			node.resize(0)
		}
		f = d.newFile(path, node)
		return nil
	})
	return f, err
}

// Open implements [disk.FS].
func (d *Disk) Open(path string) (f disk.File, err error) {
	err = d.do(Op{Open, path}, func() error {
		_, _, node := d.find(path)
		if node == nil {
			return fs.ErrNotExist
		}
		f = d.newFile(path, node)
		return nil
	})
	return f, err
}

// List implements [disk.FS].
func (d *Disk) List(path string) (names []string, err error) {
	path = filepath.Clean(path)
	err = d.do(Op{List, path}, func() error {
		if _, _, node := d.find(path); node != nil {
			return syscall.ENOTDIR
		}
		if d.dirs[path] == nil {
			return fs.ErrNotExist
		}
		names = slices.Collect(maps.Keys(d.dirs[path].files))
		for other := range d.dirs {
			if other != path && filepath.Dir(other) == path {
				names = append(names, filepath.Base(other))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// MakeDir implements [disk.FS].
func (d *Disk) MakeDir(path string) error {
	return d.do(Op{MakeDir, path}, func() error {
		for path := filepath.Clean(path); d.dirs[path] == nil; path = filepath.Dir(path) {
			if parent := d.dirs[filepath.Dir(path)]; parent != nil {
				d.syncDir(parent)
			}
			d.dirs[path] = newDirectory()
		}
		return nil
	})
}

// Rename implements [disk.FS], for files.
func (d *Disk) Rename(from, to string) error {
	return d.do(Op{Rename, to}, func() error {
		source, oldName, node := d.find(from)
		target, newName, _ := d.find(to)
		switch {
		case node == nil || target == nil:
			return fs.ErrNotExist
		case source == target:
			source.change(relink{oldName, newName, node})
		default:
			source.change(relink{from: oldName})
			target.change(relink{to: newName, node: node})
		}
		return nil
	})
}

// Remove implements [disk.FS], for files.
func (d *Disk) Remove(path string) error {
	return d.do(Op{Remove, path}, func() error {
		dir, name, node := d.find(path)
		if node == nil {
			return fs.ErrNotExist
		}
		dir.change(relink{from: name})
		return nil
	})
}

// SyncDir implements [disk.FS].
func (d *Disk) SyncDir(path string) error {
	return d.do(Op{SyncDir, path}, func() error {
		dir := d.dirs[filepath.Clean(path)]
		if dir == nil {
			return fs.ErrNotExist
		}
		d.syncDir(dir)
		return nil
	})
}

func (d *Disk) syncDir(dir *directory) {
	if !d.ignoreSyncs {
		dir.durable, dir.unsynced = maps.Clone(dir.files), nil
	}
}

// FreeBytes implements [disk.FS].
func (d *Disk) FreeBytes(string) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free(), nil
}

// SetFree changes the capacity so that this many bytes are free, as a neighbour on the disk would.
func (d *Disk) SetFree(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity += bytes - d.free()
}

func (d *Disk) free() int64 {
	free := d.capacity
	for _, dir := range d.dirs {
		for _, node := range dir.files {
			free -= int64(len(node.data))
		}
	}
	return free
}

func (d *Disk) checkRoom(node *inode, size int64) error {
	if more := size - int64(len(node.data)); more > 0 && more > d.free() {
		return syscall.ENOSPC
	}
	return nil
}

// Handles counts the files and mappings that are not closed.
func (d *Disk) Handles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.handles
}
