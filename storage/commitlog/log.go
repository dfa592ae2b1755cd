// Package commitlog keeps every durable change in one append-only run of segment files.
//
// A batch survives power loss once a [Log.Sync] that began after its write has returned. One goroutine
// writes, through [Writer]; any number may sync and read. Reads verify checksums and copy, so mapped
// bytes never leave the package. ../FORMAT.md describes the files.
package commitlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/storage/disk"
)

// Options say where a log is and how it grows.
type Options struct {
	FS          disk.FS
	Dir         string
	ID          ID
	SegmentSize int64
	Reserve     *disk.Reserve // needed only to write
	Logger      zerolog.Logger
}

// Log is the segments of one log.
type Log struct {
	Options
	segments  atomic.Pointer[[]*segment] // replaced, never changed
	replacing sync.Mutex
	written   atomic.Int64
	synced    atomic.Int64
	coldReads chan struct{}
	asked     askedFor

	syncing sync.Mutex // of two syncs at once, only one would hear of a failure
	syncErr error
}

// Open opens the segments without reading or changing them. [Log.Recover] makes the log writable.
func Open(o Options) (*Log, error) {
	const maxColdReads = 16
	names, err := o.FS.List(o.Dir)
	if err != nil {
		return nil, err
	}
	l := &Log{Options: o, coldReads: make(chan struct{}, maxColdReads)}
	l.segments.Store(&[]*segment{})
	for _, name := range names {
		if start, ok := disk.ParsePositionName(name); ok {
			if err := l.openSegment(start); err != nil {
				return nil, errors.Join(err, l.Close())
			}
		}
	}
	return l, nil
}

func (l *Log) openSegment(start int64) error {
	file, err := l.FS.Open(l.path(start))
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	l.written.Store(start + size)
	return l.addSegment(file, start, size)
}

func (l *Log) addSegment(file disk.File, start, atLeast int64) error {
	s, err := newSegment(file, l.path(start), start, max(atLeast, l.SegmentSize))
	if err == nil {
		l.replace(func(all []*segment) []*segment { return append(slices.Clip(all), s) })
	}
	return err
}

func (l *Log) replace(change func([]*segment) []*segment) {
	l.replacing.Lock()
	defer l.replacing.Unlock()
	changed := change(l.all())
	l.segments.Store(&changed)
}

func (l *Log) path(start int64) string { return filepath.Join(l.Dir, disk.PositionName(start)) }

func (l *Log) all() []*segment { return *l.segments.Load() }

func (l *Log) last() *segment {
	all := l.all()
	return all[len(all)-1]
}

// find returns the segment that holds a position and where that segment ends.
func (l *Log) find(position int64) (s *segment, end int64, err error) {
	end = l.End() // before the list, which then holds every segment below it
	all := l.all()
	next := sort.Search(len(all), func(i int) bool { return all[i].start > position })
	if next == 0 {
		return nil, 0, ErrGone
	}
	if next < len(all) {
		end = all[next].start
	}
	return all[next-1], end, nil
}

// Start is the first position that has not expired.
func (l *Log) Start() int64 {
	if all := l.all(); len(all) > 0 {
		return all[0].start
	}
	return 0
}

// End is the position after the last write.
func (l *Log) End() int64 { return l.written.Load() }

// Synced is the position up to which the log is on disk.
func (l *Log) Synced() int64 { return l.synced.Load() }

// SegmentStarts lists where each segment begins, oldest first.
func (l *Log) SegmentStarts() []int64 {
	all := l.all()
	starts := make([]int64, len(all))
	for i, s := range all {
		starts[i] = s.start
	}
	return starts
}

// StartsSegment tells whether a segment begins at a position.
func (l *Log) StartsSegment(position int64) bool {
	s, _, err := l.find(position)
	return err == nil && s.start == position
}

// Sync puts all that has been written on disk. After one failure it always fails: the kernel may have
// dropped the pages, so only recovery can tell what is there.
func (l *Log) Sync() error { return l.sync(false) }

func (l *Log) sync(evenIfUnwritten bool) error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	end := l.End()
	if l.syncErr != nil || end == l.Synced() && !evenIfUnwritten {
		return l.syncErr
	}
	// Every earlier segment was synced before the last one was made.
	if l.syncErr = l.last().file.Sync(); l.syncErr == nil {
		l.synced.Store(end)
	}
	return l.syncErr
}

// Trim deletes the segments that lie wholly below a position, oldest first, so that a crash leaves no gap.
func (l *Log) Trim(below int64) error {
	for all := l.all(); len(all) > 1 && all[1].start <= below; all = l.all() {
		if err := l.removeFirst(); err != nil {
			return fmt.Errorf("expiring a segment: %w", err)
		}
	}
	return nil
}

func (l *Log) removeFirst() error {
	first := l.all()[0]
	if err := l.FS.Remove(first.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Until its removal is durable the segment stays, so that the next one's cannot overtake it.
	if err := l.FS.SyncDir(l.Dir); err != nil {
		return err
	}
	l.replace(func(all []*segment) []*segment { return all[1:] })
	return first.discard()
}

// Close releases the files. It does not sync.
func (l *Log) Close() (err error) {
	for _, s := range l.all() {
		err = errors.Join(err, s.close())
	}
	return err
}
