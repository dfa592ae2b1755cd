package index

import (
	"maps"
	"slices"
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

const (
	slotSize      = 10 // position within the run, size, tag hash
	directorySize = 24 // queue, first offset, where its slots are, how many
)

// Slot is one message of a queue.
type Slot struct {
	commitlog.Ref
	Offset  int64
	TagHash uint16
}

// Queue names a queue and bounds the positions of its messages, which narrows the search.
type Queue struct {
	TopicID                     uint32
	QueueID                     int32
	FirstPosition, LastPosition int64
}

func queueKey(topicID uint32, queueID int32) uint64 {
	return uint64(topicID)<<32 | uint64(uint32(queueID))
}

// Queues finds messages by queue offset.
type Queues struct{ *Series[*queueRun] }

// OpenQueues opens the index in a directory.
func OpenQueues(o Options, dir string) (Queues, error) {
	series, err := OpenSeries(o, dir, func(start int64) *queueRun { return &queueRun{start: start, queues: map[uint64]*stretch{}} })
	return Queues{series}, err
}

// stretch is consecutive slots of one queue. A slot of size 0 stands for a message that a repair removed.
type stretch struct {
	first int64
	slots []byte
}

func (s *stretch) view(at, size int) ([]byte, error) { return s.slots[at : at+size], nil }

type queueRun struct {
	start  int64
	queues map[uint64]*stretch
	count  int
}

func (r *queueRun) Len() int { return r.count }

func (r *queueRun) Add(b *commitlog.Batch) {
	for e := range b.Entries() {
		if e.Kind() != entry.Message {
			if e.Kind() == entry.Kept {
				r.addKept(&e)
			}
			continue
		}
		message := e.Record()
		if r.put(&e, message.QueueID(), message.QueueOffset()); e.IsLite() {
			_, queueID, offset := e.Lite()
			r.put(&e, queueID, offset)
		}
	}
}

func (r *queueRun) put(e *entry.Stored, queueID int32, offset int64) {
	key := queueKey(e.TopicID(), queueID)
	s := r.queues[key]
	if s == nil {
		s = &stretch{first: offset}
		r.queues[key] = s
	}
	gap := int(offset-s.first)*slotSize - len(s.slots)
	if gap < 0 {
		return // it raced with the deletion of its topic
	}
	s.slots = append(s.slots, make([]byte, gap+slotSize)...)
	r.fillSlot(s.slots[len(s.slots)-slotSize:], e)
	r.count++
}

func (r *queueRun) fillSlot(slot []byte, e *entry.Stored) {
	le.PutUint32(slot, uint32(e.Position-r.start))
	le.PutUint32(slot[4:], uint32(len(e.Entry)))
	le.PutUint16(slot[8:], e.TagHash())
}

func decodeSlot(b []byte, runStart, offset int64) Slot {
	return Slot{Position: runStart + int64(le.Uint32(b)), Size: int32(le.Uint32(b[4:])), Offset: offset, TagHash: le.Uint16(b[8:])}
}

func (r *queueRun) Encode() []byte {
	keys := slices.Sorted(maps.Keys(r.queues))
	at := 4 + len(keys)*directorySize
	b := le.AppendUint32(make([]byte, 0, at+r.count*slotSize), uint32(len(keys)))
	for _, key := range keys {
		s := r.queues[key]
		b = le.AppendUint64(le.AppendUint64(b, key), uint64(s.first))
		b = le.AppendUint32(le.AppendUint32(b, uint32(at)), uint32(len(s.slots)/slotSize))
		at += len(s.slots)
	}
	for _, key := range keys {
		b = append(b, r.queues[key].slots...)
	}
	return b
}

// Read appends a queue's slots from an offset on, until dst is at its capacity or the queue ends.
func (q Queues) Read(queue Queue, from int64, dst []Slot) ([]Slot, error) {
	key, runs := queueKey(queue.TopicID, queue.QueueID), q.Runs(queue.FirstPosition, queue.LastPosition)
	start, err := runWithOffset(runs, key, from)
	for _, run := range runs[start:] {
		if err != nil || len(dst) == cap(dst) {
			break
		}
		dst, _, err = readRun(run, key, from, dst)
	}
	return dst, err
}

// runWithOffset finds the last run in which the queue starts at or below an offset. It tries the newest first,
// since most readers are there, and then bisects, stepping over runs that lack the queue.
func runWithOffset(runs []*Run[*queueRun], key uint64, offset int64) (int, error) {
	low, high := 0, len(runs)
	for mid := high - 1; high-low > 1; mid = (low + high) / 2 {
		probe, first := mid, int64(-1)
		for ; probe < high; probe++ {
			var err error
			if _, first, err = readRun(runs[probe], key, 0, nil); err != nil {
				return 0, err
			}
			if first >= 0 {
				break
			}
		}
		if first >= 0 && first <= offset {
			low = probe
		} else {
			high = mid
		}
	}
	return low, nil
}

// readRun appends what one run has of a queue, and returns the queue's first offset there, or -1.
func readRun(run *Run[*queueRun], key uint64, from int64, dst []Slot) (out []Slot, first int64, err error) {
	out, first = dst, -1
	fill := func(count int, view func(at, size int) ([]byte, error)) error {
		out = dst
		for next := int(max(from-first, 0)); next < count && len(out) < cap(out); {
			n := min(count-next, cap(out)-len(out))
			slots, err := view(next*slotSize, n*slotSize)
			if err != nil {
				return err
			}
			for ; len(slots) > 0; slots, next = slots[slotSize:], next+1 {
				if slot := decodeSlot(slots, run.Start, first+int64(next)); slot.Size > 0 {
					out = append(out, slot)
				}
			}
		}
		return nil
	}
	err = run.Visit(func(r *queueRun) {
		if s := r.queues[key]; s != nil {
			first = s.first
			_ = fill(len(s.slots)/slotSize, s.view)
		}
	}, func(f *File) error {
		line, err := directoryLine(f, key)
		if line == nil {
			return err
		}
		first = int64(le.Uint64(line[8:]))
		return fill(slotsOf(f, line))
	})
	return out, first, err
}

// slotsOf counts the slots that a line of the directory stands for, and gives a view of them.
func slotsOf(f *File, line []byte) (count int, view func(at, size int) ([]byte, error)) {
	base := int(le.Uint32(line[16:]))
	return int(le.Uint32(line[20:])), func(at, size int) ([]byte, error) { return f.View(base+at, size) }
}

func directoryLine(f *File, key uint64) (found []byte, err error) {
	count, err := f.count()
	sort.Search(count, func(i int) bool {
		line, viewErr := f.View(4+i*directorySize, directorySize)
		if viewErr != nil {
			err = viewErr
			return true
		}
		if le.Uint64(line) == key {
			found = line
		}
		return le.Uint64(line) >= key
	})
	return found, err
}
