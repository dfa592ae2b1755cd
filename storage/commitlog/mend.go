package commitlog

import (
	"bytes"
	"errors"
	"io"
)

// Mend writes what [Log.Salvage] makes of the log, after handing each stretch that it overwrites to keep. It cuts a torn
// tail, syncs, and appends an empty batch, whose start and end it returns. It may be run again after an interruption,
// if known says that the log was proven up to the end that the first survey found.
func (l *Log) Mend(known Known, keep func(position int64, damaged []byte) error) (before, after Mark, err error) {
	survey, err := l.Salvage(known, func(b *Salvaged) error { return l.overwrite(b, keep) })
	if err != nil {
		return before, after, err
	}
	all := l.all()
	for i, s := range all[:len(all)-1] {
		if err := errors.Join(s.file.Truncate(all[i+1].start-s.start), s.file.Sync()); err != nil {
			return before, after, err
		}
	}
	end := survey.End
	if err := l.settleTail(l.last().start, end.Position); err != nil {
		return before, after, err
	}
	w := Writer{log: l, end: end, allocated: end.Position + HeaderSize}
	w.Add(nil, end.Time, nil)
	if _, err := w.Write(); err != nil {
		return before, after, err
	}
	return end, w.end, l.Sync()
}

func (l *Log) overwrite(b *Salvaged, keep func(int64, []byte) error) error {
	if b.Stored != nil && *b.Stored == b.Header && len(b.Lost) == 0 {
		return nil
	}
	s, _, err := l.find(b.Position)
	if err != nil {
		return err
	}
	var header [HeaderSize]byte
	losses := b.Lost
	if b.Stored == nil {
		if _, err := s.file.ReadAt(header[:], b.Position-s.start); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		losses = append([]Lost{{Position: b.Position, Bytes: header[:]}}, losses...)
	}
	for _, lost := range losses {
		if len(bytes.TrimLeft(lost.Bytes, "\x00")) > 0 {
			if err := keep(lost.Position, lost.Bytes); err != nil {
				return err
			}
		}
	}
	b.encode(&header, l.ID.Seed(b.Position))
	if len(b.Lost) == 0 {
		return s.file.WriteAt(b.Position-s.start, header[:])
	}
	return s.file.WriteAt(b.Position-s.start, header[:], b.Parts[0])
}
