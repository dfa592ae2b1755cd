package faultdisk

import (
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/apogee-mq/apogee/storage/disk"
)

type handle struct {
	disk   *Disk
	node   *inode
	closed bool
}

func (h *handle) Discard() error { return h.Close() }

func (h *handle) Close() error {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	if h.closed {
		return fs.ErrClosed
	}
	h.closed = true
	h.disk.handles--
	return nil
}

type file struct {
	handle
	path string
}

func (d *Disk) newFile(path string, node *inode) *file {
	d.handles++
	return &file{handle{disk: d, node: node}, path}
}

func (f *file) whileOpen(run func() error) func() error {
	return func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return run()
	}
}

func (f *file) do(kind Kind, run func() error) error {
	return f.disk.do(Op{kind, f.path}, f.whileOpen(run))
}

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.do(Read, func() error {
		if offset < 0 {
			return syscall.EINVAL
		}
		n = copy(b, f.node.data[min(int(offset), len(f.node.data)):])
		return nil
	})
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(offset int64, parts ...[]byte) error {
	all := slices.Concat(parts...)
	write := func(b []byte) error {
		err := f.disk.checkRoom(f.node, offset+int64(len(b)))
		if err == nil {
			f.node.write(int(offset), b)
		}
		return err
	}
	return f.disk.doOrSpoil(Op{Write, f.path}, f.whileOpen(func() error { return write(all) }),
		func() { _ = write(all[:f.disk.random.IntN(len(all)+1)]) })
}

func (f *file) Sync() error {
	return f.disk.doOrSpoil(Op{Sync, f.path}, f.whileOpen(func() error {
		if !f.disk.ignoreSyncs {
			f.node.sync()
		}
		return nil
	}), func() { f.node.failSync(f.disk.luck()) })
}

func (f *file) Size() (size int64, err error) {
	err = f.do(Read, func() error {
		size = int64(len(f.node.data))
		return nil
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.do(Resize, func() error { return f.resize(size) })
}

func (f *file) Grow(_, to int64) error {
	return f.do(Resize, func() error { return f.resize(max(to, int64(len(f.node.data)))) })
}

func (f *file) resize(size int64) error {
	err := f.disk.checkRoom(f.node, size)
	if err == nil {
		f.node.resize(int(size))
	}
	return err
}

func (f *file) Map(size int64) (m disk.Mapping, err error) {
	err = f.do(Map, func() error {
		f.disk.handles++
		m = &mapping{handle{disk: f.disk, node: f.node}, int(size)}
		return nil
	})
	return m, err
}

// mapping shows zeros past the end of its file, where a real one faults.
type mapping struct {
	handle
	size int
}

func (m *mapping) Bytes() []byte {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	m.node.data = withCapacity(m.node.data, m.size)
	return m.node.data[:m.size]
}

func (m *mapping) Resident(int64) bool { return true }

func (m *mapping) Prefetch(int64, int64) {}
