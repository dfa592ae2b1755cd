package storage

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
)

// Loader fills a new store with entries whose records keep their queue offsets and store times.
// It remembers its first failure, and then takes nothing more. Its tables show what has been flushed.
type Loader struct {
	*Store
	entries     []byte
	time, began int64
	saves       errgroup.Group
	err         error
}

// Load makes a store in a new or empty directory of the real file system. It is there whole, or not at all.
func Load(o Options, fill func(*Loader) error) error {
	o.building = true
	return build(o.Dir, func() error {
		store, err := Open(o)
		if err != nil {
			return err
		}
		l := &Loader{Store: store, began: time.Now().UnixMilli()}
		if err = fill(l); err == nil {
			err = l.finish()
		}
		return errors.Join(cmp.Or(err, l.saves.Wait()), store.Close())
	})
}

// Reach moves the log's clock on to a time, in epoch milliseconds. One in the future would date all later sends.
func (l *Loader) Reach(epochMillis int64) { l.time = max(l.time, min(epochMillis, l.began)) }

// Add takes whole entries.
func (l *Loader) Add(entries []byte) {
	l.entries = append(l.entries, entries...)
	l.flushIfFull()
}

// AddRecord takes a message or a half message. A queue's offsets must rise, and if they do not start at 0,
// [state.AppendSkipQueue] must come first.
func (l *Loader) AddRecord(kind entry.Kind, topicID uint32, m *record.Message, trailer []byte, queueOffset, storeTime int64) {
	at := len(l.entries)
	l.entries = entry.AppendRecord(l.entries, kind, topicID, m, m.Properties.Get(record.PropertyTags), trailer)
	entry.Entry(l.entries[at:]).Record().Stamp(0, queueOffset, storeTime)
	l.Reach(storeTime)
	l.flushIfFull()
}

func (l *Loader) flushIfFull() {
	const batchBytes = 512 << 10
	if len(l.entries) >= batchBytes {
		_ = l.Flush() // Err keeps it
	}
}

// Err is the first failure.
func (l *Loader) Err() error { return l.err }

// Flush writes and applies what has been added.
func (l *Loader) Flush() error {
	if l.err == nil && len(l.entries) > 0 {
		l.err = l.write()
	}
	l.entries = l.entries[:0]
	return l.err
}

func (l *Loader) write() error {
	w := l.appender.Writer
	if !w.HasRoom(len(l.entries), false) {
		if err := w.MakeRoom(len(l.entries), false); err != nil {
			return err
		}
	}
	w.Add(l.entries, l.time, func(e entry.Stored) {
		if e.Kind().HasRecord() {
			r := e.Record()
			r.Stamp(e.Position, r.QueueOffset(), cmp.Or(r.StoreTime(), e.Time))
		}
	})
	b, err := w.Write()
	if err == nil {
		_, err = l.Apply(b)
	}
	if err != nil || !l.CheckpointDue() {
		return err
	}
	// The disk takes one stretch while the next is made.
	if err := l.saves.Wait(); err != nil {
		return err
	}
	checkpoint := l.Checkpoint()
	l.saves.Go(func() error { return l.Save(checkpoint) })
	return nil
}

// finish ends with an empty batch, which vouches for the others, and a snapshot beyond it.
func (l *Loader) finish() error {
	l.Reach(l.began)
	if err := cmp.Or(l.Flush(), l.Sync()); err != nil {
		return err
	}
	if err := cmp.Or(l.write(), l.saves.Wait(), l.appender.Shrink()); err != nil {
		return err
	}
	return l.Save(l.Checkpoint())
}
