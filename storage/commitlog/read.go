package commitlog

import (
	"errors"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/disk"
)

// recentBytes is how much of the log's tail is taken to be in memory without asking the kernel.
const recentBytes = 64 << 20

// ErrNoEntry means that no entry starts at a position.
var ErrNoEntry = errors.New("no entry starts at that position")

// Ref is where an entry is.
type Ref struct {
	Position int64
	Size     int32
}

// Reader copies entries out of the log. It is valid only inside [Log.Read].
type Reader struct {
	log     *Log
	mapped  bool
	segment *segment
	end     int64
	reading int64
}

// Read calls read with a reader for entries that lie between two positions. What is in memory comes through the
// mapping. The rest is read with system calls, a few callers at a time, since a page fault would stall a whole thread.
func (l *Log) Read(first, last int64, read func(*Reader) error) error {
	r := Reader{log: l, mapped: l.inMemory(first) && (last == first || l.inMemory(last))}
	if !r.mapped {
		l.coldReads <- struct{}{}
		defer func() { <-l.coldReads }()
	}
	if first < last && last-first <= denseSpan && last < l.End()-recentBytes {
		l.readAhead(first, last)
	}
	err := disk.Guard(func() error { return read(&r) })
	if errors.Is(err, disk.ErrFault) && r.segment != nil {
		return r.segment.damage(r.reading, "the file ends too soon or cannot be read")
	}
	return err
}

func (l *Log) inMemory(position int64) bool {
	if position >= l.End()-recentBytes {
		return true
	}
	s, _, err := l.find(position)
	return err == nil && s.resident(position)
}

// Into fills b with the entry of that size at a position.
func (r *Reader) Into(b []byte, position int64) error {
	if err := r.copy(b, position); err != nil {
		return err
	}
	if !entry.Entry(b).Intact(r.log.ID.Seed(position)) {
		return r.segment.damage(position, "the entry that starts there fails its checksum")
	}
	return nil
}

func (r *Reader) copy(b []byte, position int64) (err error) {
	if r.segment == nil || position < r.segment.start || position >= r.end {
		if r.segment, r.end, err = r.log.find(position); err != nil {
			return err
		}
	}
	r.reading = position
	return r.segment.read(b, position, r.mapped)
}

// Entry reads the entry at a position that may come from a client. Bytes that fail the checksum give a
// [*DamageError] only if they look like a stored message that names this very position.
func (l *Log) Entry(position int64) (e entry.Entry, err error) {
	if position < 0 || position > l.End()-entry.HeaderSize {
		return nil, ErrNoEntry
	}
	err = l.Read(position, position, func(r *Reader) error {
		_, end, err := l.find(position)
		if err != nil {
			return err
		}
		e = make(entry.Entry, min(end-position, 128))
		if err := r.copy(e, position); err != nil {
			return err
		}
		if len(e) < entry.HeaderSize || entry.SizeAt(e) > int(min(end-position, entry.MaxSize)) {
			return ErrNoEntry
		}
		claimed := e.ClaimsPosition(position)
		e = slices.Grow(e[:0], entry.SizeAt(e))[:entry.SizeAt(e)]
		err = r.Into(e, position)
		if _, damaged := errors.AsType[*DamageError](err); damaged && !claimed {
			return ErrNoEntry
		}
		return err
	})
	return e, err
}
