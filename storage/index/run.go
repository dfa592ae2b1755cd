package index

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

var errUnopened = errors.New("not opened yet")

// Run is the index of one span: in memory, in an open file, or neither until it is needed.
type Run[B Builder] struct {
	Span
	series  *Series[B]
	settled atomic.Bool // it has a file, or can never have one
	loading sync.Mutex  // one opening, rebuilding or saving at a time

	mu     sync.RWMutex
	memory *B
	file   *File
	broken error // the log is damaged here, or the run is closed
}

// Visit looks at the run in whichever form it has. If its file proves damaged, the run is rebuilt and
// visited again, so a visitor must start from scratch.
func (r *Run[B]) Visit(inMemory func(B), onDisk func(*File) error) error {
	const attempts = 4 // open, rebuild, open again, read
	var err error
	for range attempts {
		var tried *File
		tried, err = r.visit(inMemory, onDisk)
		if !errors.Is(err, errUnopened) && !errors.Is(err, errDamaged) && !errors.Is(err, disk.ErrFault) {
			return err
		}
		if err := r.load(tried, err); err != nil {
			return err
		}
	}
	return fmt.Errorf("index %s: %w", r.path(), err)
}

func (r *Run[B]) visit(inMemory func(B), onDisk func(*File) error) (*File, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch {
	case r.memory != nil:
		inMemory(*r.memory)
		return nil, nil
	case r.file != nil:
		return r.file, disk.Guard(func() error { return onDisk(r.file) })
	case r.broken != nil:
		return nil, r.broken
	}
	return nil, errUnopened
}

// load replaces a damaged file, or none, with something to read.
func (r *Run[B]) load(bad *File, cause error) error {
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.memory != nil || r.file != bad || r.broken != nil {
		return nil
	}
	if bad == nil {
		file, err := openFile(r.series.o.FS, r.path(), r.seed())
		if err == nil {
			return r.become(nil, file, nil)
		}
		if cause = err; !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := r.rebuild(cause); err != nil {
		return err
	}
	if err := r.write(); err != nil {
		r.series.o.Logger.Warn().Err(err).Msg("keeping a rebuilt index in memory")
	}
	return nil
}

func (r *Run[B]) save() error {
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.settled.Load() || r.broken != nil {
		return nil
	}
	if r.memory == nil {
		if err := r.rebuild(fs.ErrNotExist); err != nil {
			return err
		}
	}
	return r.write()
}

func (r *Run[B]) rebuild(cause error) error {
	o := r.series.o
	o.Logger.Warn().Str("file", r.path()).AnErr("cause", cause).Msg("rebuilding an index from the log")
	builder := r.series.newBuilder(r.Start)
	err := o.Log.Scan(max(r.Start, o.Log.Start()), r.End, func(b *commitlog.Batch) error {
		builder.Add(b)
		return nil
	})
	if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged {
		r.settled.Store(true)
		return errors.Join(err, r.become(nil, nil, err))
	}
	if err != nil {
		return err
	}
	r.settled.Store(false)
	return r.become(&builder, nil, nil)
}

func (r *Run[B]) write() error {
	o, data := r.series.o, (*r.memory).Encode()
	if err := o.Reserve.Spend(int64(len(data)), func() error { return writeFile(o.FS, r.path(), r.seed(), data) }); err != nil {
		return fmt.Errorf("saving an index: %w", err)
	}
	r.settled.Store(true)
	return r.become(nil, nil, nil) // mapped when it is first needed
}

// become needs r.loading.
func (r *Run[B]) become(memory *B, file *File, broken error) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		err = r.file.mapping.Close()
	}
	r.memory, r.file, r.broken = memory, file, broken
	return err
}

func (r *Run[B]) close() error {
	r.loading.Lock()
	defer r.loading.Unlock()
	return r.become(nil, nil, commitlog.ErrGone)
}

func (r *Run[B]) path() string { return filepath.Join(r.series.dir, r.fileName()) }

func (r *Run[B]) seed() uint32 { return r.series.o.Log.ID.Seed(r.End) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
