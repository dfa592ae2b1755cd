package commitlog

import (
	"errors"
	"fmt"
	"slices"
)

// CopyError means that bytes from another replica are not the batch that belongs at a position.
type CopyError struct{ Position int64 }

func (e *CopyError) Error() string {
	return fmt.Sprintf("the other replica's batch at log position %d is damaged, or does not follow from the one before", e.Position)
}

// decode verifies the batch that starts data, which must follow a mark. It reports whole as false if more bytes are needed.
func (id ID) decode(after Mark, data []byte) (b Batch, whole bool, err error) {
	if len(data) < HeaderSize {
		return b, false, nil
	}
	h, ok := decodeHeader(data, id.Seed(after.Position))
	if ok && len(data) < int(h.Size) {
		return b, false, nil
	}
	if !ok || h.Previous != after.Checksum || id.check(h, after.Position, data[HeaderSize:h.Size]) >= 0 {
		return b, false, &CopyError{after.Position}
	}
	return Batch{Header: h, Position: after.Position}, true, nil
}

// Begin starts a log, in an empty directory, that copies another from a mark on.
func Begin(o Options, at Mark) (*Log, *Writer, error) {
	l, err := Open(o)
	if err != nil {
		return nil, nil, err
	}
	l.written.Store(at.Position)
	if err := l.createSegment(at.Position, 0); err != nil {
		return nil, nil, errors.Join(err, l.Close())
	}
	return l, &Writer{log: l, end: at, allocated: at.Position}, nil
}

// End is the place after the last batch written.
func (w *Writer) End() Mark { return w.end }

// BeginEpoch sets the epoch of the batches to come. No batch may be open.
func (w *Writer) BeginEpoch(epoch uint32) { w.end.Epoch = epoch }

// Copy verifies and appends the whole batches with which data starts, many with one call, and returns their size.
// It tells written of each, without its entries. No batch may be open. After a [*CopyError], or a full disk, the
// writer is unharmed.
func (w *Writer) Copy(data []byte, written func(*Batch)) (copied int, err error) {
	for {
		w.copied = w.copied[:0]
		size := 0
		for end := w.end; ; {
			b, whole, err := w.log.ID.decode(end, data[copied+size:])
			if size > 0 && (!whole || !w.HasRoom(size+int(b.Size)-HeaderSize, false)) {
				break
			}
			if !whole {
				return copied, err
			}
			if entries := int(b.Size) - HeaderSize; !w.HasRoom(entries, false) {
				if err := w.MakeRoom(entries, false); err != nil {
					return copied, err
				}
			}
			w.copied, size, end = append(w.copied, b), size+int(b.Size), b.End()
		}
		w.parts = append(w.parts, data[copied:copied+size])
		if err := w.put(w.copied[len(w.copied)-1].End()); err != nil {
			return copied, err
		}
		copied += size
		for i := range w.copied {
			written(&w.copied[i])
		}
	}
}

// ReadRaw copies the log's bytes from a position, without verifying them, until b is full or their segment ends.
func (l *Log) ReadRaw(b []byte, position int64) (n int, err error) {
	_, end, err := l.find(position)
	if err != nil {
		return 0, err
	}
	n = int(min(int64(len(b)), end-position))
	return n, l.Read(position, position+int64(n)-1, func(r *Reader) error { return r.copy(b[:n], position) })
}

// RawBatch returns the verified bytes of the batch that starts at a position.
func (l *Log) RawBatch(position int64) ([]byte, error) {
	s := scanner{log: l}
	if err := s.read(position, position); err != nil {
		return nil, err
	}
	return s.bytes(position, int64(s.batch.Size), position)
}

// Cursor reads a growing log batch by batch, through one buffer.
type Cursor struct{ s scanner }

// Cursor makes a cursor.
func (l *Log) Cursor() *Cursor { return &Cursor{scanner{log: l}} }

// At returns the batch at a position, valid until the next call. It reads ahead no further than limit.
func (c *Cursor) At(position, limit int64) (*Batch, error) {
	return &c.s.batch, c.s.read(position, limit)
}

// Rewrite writes the log again from a position and syncs it, as [Log.Recover] does for what it cannot prove to be on disk.
func (l *Log) Rewrite(from int64) error {
	return l.settleTail(min(max(from, l.last().start), l.End()), l.End())
}

// Cut drops all that follows a position between batches, newest first, so that a crash leaves no gap. Close the log afterwards.
func (l *Log) Cut(position int64) error {
	for _, s := range slices.Backward(l.all()) {
		if s.start <= position {
			if err := s.file.Truncate(position - s.start); err != nil {
				return err
			}
			return s.file.Sync()
		}
		if err := errors.Join(l.FS.Remove(s.path), l.FS.SyncDir(l.Dir)); err != nil {
			return err
		}
	}
	return nil
}

// Refetch checks the segment that holds a position, as far as limit, and overwrites each damaged batch with what fetch
// gets from another replica. It returns how many that was.
func (l *Log) Refetch(position, limit int64, fetch func(position int64) ([]byte, error)) (mended int, err error) {
	s, end, err := l.find(position)
	if err != nil {
		return 0, err
	}
	for at, last := (Mark{Position: s.start}), int64(-1); ; mended++ {
		err := l.Scan(at.Position, min(end, limit), func(b *Batch) error {
			at = b.End()
			return nil
		})
		if _, damaged := errors.AsType[*DamageError](err); !damaged || at.Position == last {
			return mended, err
		}
		data, err := fetch(at.Position)
		if err == nil {
			err = l.replaceBatch(s, at, data)
		}
		if err != nil {
			return mended, err
		}
		last = at.Position
	}
}

func (l *Log) replaceBatch(s *segment, after Mark, data []byte) error {
	if after.Position == s.start { // the batch before it may be gone
		h, _ := decodeHeader(data, l.ID.Seed(s.start))
		after.Checksum = h.Previous
	}
	if b, whole, _ := l.ID.decode(after, data); !whole || int(b.Size) != len(data) {
		return &CopyError{after.Position}
	}
	s.mu.Lock() // so that no reader sees half of it
	err := s.file.WriteAt(after.Position-s.start, data)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.syncErr == nil {
		l.syncErr = s.file.Sync()
	}
	return l.syncErr
}
