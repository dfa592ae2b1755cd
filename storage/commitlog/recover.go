package commitlog

import (
	"bytes"
	"errors"
	"iter"
)

// Recover replays the batches after a mark, cuts a torn tail, and returns the log's writer. The log is known to be
// on disk up to proven. Damage that cannot be a torn tail gives a [*DamageError] and leaves the files as they are.
func (l *Log) Recover(from Mark, proven int64, apply func(*Batch) error) (*Writer, error) {
	if len(l.all()) == 0 && proven == 0 {
		if err := l.createSegment(0, 0); err != nil {
			return nil, err
		}
	}
	if err := l.checkExtent(from.Position, proven); err != nil {
		return nil, err
	}
	end := from
	var applyErr error
	err := l.Scan(from.Position, l.End(), func(b *Batch) error {
		if b.Previous != end.Checksum {
			return l.damage(b.Position, "the batch that starts there does not follow from the snapshot")
		}
		end, proven = b.End(), max(proven, b.Synced)
		applyErr = apply(b)
		return applyErr
	})
	if _, damaged := errors.AsType[*DamageError](err); damaged && applyErr == nil && end.Position >= proven {
		err = l.checkTorn(end.Position, err)
	}
	if err == nil {
		err = l.settleTail(max(proven, l.last().start), end.Position)
	}
	if err != nil {
		return nil, err
	}
	return &Writer{log: l, end: end, allocated: end.Position}, nil
}

// checkExtent makes sure that the files reach from one position to another, with none missing.
func (l *Log) checkExtent(from, to int64) error {
	all := l.all()
	if len(all) == 0 || from < l.Start() {
		return &DamageError{File: l.path(from), Position: from, Cause: "the file that held this position is missing"}
	}
	for i, s := range all[:len(all)-1] {
		size, err := s.file.Size()
		if err != nil {
			return err
		}
		if s.start+size < all[i+1].start {
			return s.damage(s.start+size, "the file ends too soon, or the next one is missing")
		}
	}
	if to > l.End() {
		return l.damage(l.End(), "the file ends too soon, or the next one is missing")
	}
	return nil
}

// checkTorn returns damage unless nothing says that the log was ever synced beyond a position.
func (l *Log) checkTorn(position int64, damage error) error {
	if position < l.last().start {
		return damage
	}
	for b, err := range l.Headers(position, l.End()) {
		if err != nil {
			return err
		}
		if b.Synced > position {
			return damage
		}
	}
	// Space that was allocated ahead holds zeros.
	start := make([]byte, min(HeaderSize, l.End()-position))
	if err := l.last().read(start, position, false); err != nil {
		return err
	}
	if len(bytes.Trim(start, "\x00")) > 0 {
		l.Logger.Warn().Str("file", l.last().path).Int64("byte", position-l.last().start).Msg("cutting an unfinished write off the log")
	}
	return nil
}

// Headers searches a stretch of one segment for intact batch headers, whatever lies between them.
func (l *Log) Headers(from, to int64) iter.Seq2[Batch, error] {
	const stride = 256 << 10
	return func(yield func(Batch, error) bool) {
		s := scanner{log: l}
		for ; from+HeaderSize <= to; from += stride {
			size := min(stride+HeaderSize-1, to-from)
			chunk, err := s.bytes(from, size, from+size)
			if err != nil {
				yield(Batch{}, err)
				return
			}
			for at := 0; ; at++ {
				next := bytes.Index(chunk[at+4:], []byte(headerMagic))
				if next < 0 {
					break
				}
				at += next
				position := from + int64(at)
				if h, ok := decodeHeader(chunk[at:], l.ID.Seed(position)); ok && !yield(Batch{Header: h, Position: position}, nil) {
					return
				}
			}
		}
	}
}

// settleTail cuts the log at end and writes again what is not proven to be on disk: after a failed sync,
// the kernel may show pages that it will never write.
func (l *Log) settleTail(proven, end int64) error {
	last := l.last()
	if err := last.file.Truncate(end - last.start); err != nil {
		return err
	}
	l.written.Store(end)
	buf := make([]byte, min(end-proven, 1<<20))
	for position := proven; position < end; position += int64(len(buf)) {
		buf = buf[:min(int64(len(buf)), end-position)]
		if err := last.read(buf, position, false); err != nil {
			return err
		}
		if err := last.file.WriteAt(position-last.start, buf); err != nil {
			return err
		}
	}
	if err := l.sync(true); err != nil {
		return err
	}
	return l.FS.SyncDir(l.Dir)
}
