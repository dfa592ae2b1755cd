package commitlog

import (
	"errors"
	"fmt"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/disk"
)

// GrowthStep is how much of a segment is allocated at a time.
const GrowthStep = 16 << 20

const (
	tightGrowthStep = 64 << 10 // while living on the reserve

	// Syncing into fresh blocks also commits the file system's journal. Small batches avoid that by
	// going into blocks that were zeroed a stretch at a time.
	smallBatchSize = 96 << 10
	zeroedStretch  = 512 << 10
)

var zeros [zeroedStretch]byte

// Writer appends batches. One goroutine uses it. After an error other than a full disk, recover the log.
type Writer struct {
	log       *Log
	end       Mark
	allocated int64
	zeroed    int64
	open      *Batch
	header    [HeaderSize]byte
	parts     [][]byte
	copied    []Batch
}

// Pending is the size of the open batch, or 0 if there is none.
func (w *Writer) Pending() int {
	if w.open == nil {
		return 0
	}
	return int(w.open.Size)
}

// HasRoom tells whether size more bytes fit the open batch, or a new one. Unless they are essential,
// they do not while the disk's reserve is in use.
func (w *Writer) HasRoom(size int, essential bool) bool {
	total := int64(max(w.Pending(), HeaderSize) + size)
	return w.end.Position+total <= w.allocated && total <= MaxBatchSize && (essential || w.log.Reserve.Whole())
}

// MakeRoom allocates space for a batch with size bytes of entries. No batch may be open.
// If [disk.IsFull] holds for the error, the writer is unharmed.
func (w *Writer) MakeRoom(size int, essential bool) error {
	need := int64(HeaderSize + size)
	step := max(need, min(GrowthStep, w.log.SegmentSize))
	err := w.log.Reserve.Refill(step)
	if err == nil {
		err = w.grow(need, step)
	}
	if essential && disk.IsFull(err) {
		step = max(need, tightGrowthStep)
		err = w.log.Reserve.Spend(step, func() error { return w.grow(need, step) })
	}
	return err
}

func (w *Writer) grow(need, step int64) error {
	last := w.log.last()
	if w.end.Position+need > last.start+last.capacity && w.end.Position > last.start {
		if err := w.roll(need); err != nil {
			return err
		}
		last = w.log.last()
	}
	to := max(w.end.Position+need, min(w.end.Position+step, last.start+last.capacity))
	if to > w.allocated {
		if err := last.file.Grow(w.allocated-last.start, to-last.start); err != nil {
			return err
		}
		w.allocated = to
	}
	return nil
}

// Roll ends the last segment, so that it can expire. No batch may be open.
func (w *Writer) Roll() error {
	if w.end.Position == w.log.last().start {
		return nil
	}
	return w.log.Reserve.Spend(0, func() error { return w.roll(0) })
}

func (w *Writer) roll(atLeast int64) error {
	if err := w.Shrink(); err != nil {
		return err
	}
	return w.log.createSegment(w.end.Position, atLeast)
}

// Shrink gives back the space allocated ahead, and syncs.
func (w *Writer) Shrink() error {
	last := w.log.last()
	err := last.file.Truncate(w.end.Position - last.start)
	if err == nil {
		w.allocated, w.zeroed = w.end.Position, 0
		err = w.log.sync(true)
	}
	return harmful(err)
}

func (l *Log) createSegment(start, atLeast int64) error {
	file, err := l.FS.Create(l.path(start))
	if err != nil {
		return err
	}
	if err := l.FS.SyncDir(l.Dir); err != nil {
		return harmful(errors.Join(err, file.Close()))
	}
	return harmful(l.addSegment(file, start, atLeast))
}

// harmful hides the cause from [disk.IsFull], where going on without recovery would be wrong.
func harmful(err error) error {
	if disk.IsFull(err) {
		return fmt.Errorf("the log needs recovery: %s", err.Error())
	}
	return err
}

// Add puts entries, for which there is room, in the open batch. It calls stamp on each,
// then seals it in place. The bytes must stay untouched until the batch is done with.
func (w *Writer) Add(entries []byte, now int64, stamp func(entry.Stored)) {
	if w.open == nil {
		w.open = &Batch{
			Position: w.end.Position,
			Size:     HeaderSize, Epoch: w.end.Epoch, Previous: w.end.Checksum, Time: max(now, w.end.Time),
		}
	}
	b := w.open
	for e := range entry.All(entries) {
		position := b.Position + int64(b.Size)
		stamp(entry.Stored{Entry: e, Position: position, Time: b.Time})
		e.Seal(w.log.ID.Seed(position))
		b.Size, b.Contents = b.Size+uint32(len(e)), digest(b.Contents, e)
	}
	if len(entries) > 0 {
		b.Parts = append(b.Parts, entries)
	}
}

// Write closes the open batch and writes it with one call.
func (w *Writer) Write() (*Batch, error) {
	b := w.open
	b.Synced = w.log.Synced()
	b.encode(&w.header, w.log.ID.Seed(b.Position))
	w.parts = append(append(w.parts, w.header[:]), b.Parts...)
	if err := w.put(b.End()); err != nil {
		return nil, err
	}
	w.open = nil
	return b, nil
}

// put writes the parts, which reach from the log's end to a mark.
func (w *Writer) put(end Mark) error {
	last := w.log.last()
	if end.Position > w.zeroed && end.Position-w.end.Position <= smallBatchSize {
		w.zeroed = min(end.Position+zeroedStretch, w.allocated)
		w.parts = append(w.parts, zeros[:w.zeroed-end.Position])
	}
	err := last.file.WriteAt(w.end.Position-last.start, w.parts...)
	clear(w.parts)
	w.parts = w.parts[:0]
	if err != nil {
		return harmful(err)
	}
	w.end = end
	w.log.written.Store(end.Position)
	return nil
}
