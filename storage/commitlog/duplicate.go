package commitlog

import (
	"errors"
	"path/filepath"

	"github.com/apogee-mq/apogee/storage/disk"
)

// Duplicate verifies the log and copies it to a directory, on disk, segment for segment. Another process may be
// writing it: the copy ends at some batch after the last that was whole when the log was opened. The log is known
// to reach to proven.
func (l *Log) Duplicate(files disk.FS, dir string, proven int64, visit func(*Batch) error) error {
	if err := files.MakeDir(dir); err != nil {
		return err
	}
	d := duplicator{log: l, proven: proven, visit: visit}
	for _, s := range l.all() {
		file, err := files.Create(filepath.Join(dir, filepath.Base(s.path)))
		if err != nil {
			return err
		}
		if err = d.copySegment(s, file); err == nil {
			err = file.Sync()
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	if proven > l.End() {
		return l.damage(l.End(), "the file ends too soon, or the next one is missing")
	}
	return files.SyncDir(dir)
}

type duplicator struct {
	scanner
	proven    int64
	visit     func(*Batch) error
	previous  uint32
	unwritten []byte
}

func (d *duplicator) copySegment(s *segment, to disk.File) error {
	const writeSize = 1 << 20
	_, end, err := d.log.find(s.start)
	if err != nil {
		return err
	}
	position := s.start
	write := func() error {
		data := d.unwritten
		d.unwritten = data[:0]
		return to.WriteAt(position-s.start-int64(len(data)), data)
	}
	for position < end {
		if err := d.read(position, end); err != nil {
			return errors.Join(d.unlessTail(s, position, err), write())
		}
		if position > d.log.Start() && d.batch.Previous != d.previous {
			return s.damage(position, "the batch that starts there does not follow from the one before")
		}
		raw, err := d.bytes(position, int64(d.batch.Size), end)
		if err = errors.Join(err, d.visit(&d.batch)); err != nil {
			return err
		}
		d.unwritten, d.previous, position = append(d.unwritten, raw...), d.batch.Checksum, d.batch.End().Position
		if len(d.unwritten) >= writeSize {
			if err := write(); err != nil {
				return err
			}
		}
	}
	return write()
}

// unlessTail returns the failure to read a batch, unless that is only where the writer had got to.
func (d *duplicator) unlessTail(s *segment, position int64, failure error) error {
	if _, damaged := errors.AsType[*DamageError](failure); !damaged || s != d.log.last() || position < d.proven {
		return failure
	}
	if d.log.checkTorn(position, failure) == nil {
		return nil
	}
	// The writer may since have written that batch, beyond the end that the file had, or have ended the segment.
	size, err := s.file.Size()
	if err != nil || s.start+size == position {
		return err
	}
	d.log.written.Store(s.start + size)
	again := scanner{log: d.log}
	return again.read(position, position)
}
