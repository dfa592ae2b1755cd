package index

import (
	"math"
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
)

// The kept messages of all queues are filed in log order, as if they were one queue. Each takes two slots: its own,
// and one that holds its offset.
const (
	keptKey      = math.MaxUint64
	keptSlotSize = 2 * slotSize
)

func (r *queueRun) addKept(e *entry.Stored) {
	s := r.queues[keptKey]
	if s == nil {
		s = &stretch{}
		r.queues[keptKey] = s
	}
	s.slots = append(s.slots, make([]byte, keptSlotSize)...)
	slots := s.slots[len(s.slots)-keptSlotSize:]
	r.fillSlot(slots, e)
	le.PutUint64(slots[slotSize:], uint64(e.Record().QueueOffset()))
	r.count += 2
}

// ReadKept appends the slots of the kept messages between two positions of one batch, from an offset on and below
// another, until dst is at its capacity. The offsets there must ascend.
func (q Queues) ReadKept(start, end, from, below int64, dst []Slot) (out []Slot, err error) {
	runs := q.Runs(start, start)
	if out = dst; len(runs) == 0 {
		return out, nil
	}
	fill := func(count int, view func(at, size int) ([]byte, error)) (err error) {
		slotAt := func(i int) Slot {
			b, viewErr := view(i*keptSlotSize, keptSlotSize)
			if viewErr != nil {
				err = viewErr
				return Slot{Position: end}
			}
			return decodeSlot(b, runs[0].Start, int64(le.Uint64(b[slotSize:])))
		}
		i := sort.Search(count, func(i int) bool {
			slot := slotAt(i)
			return slot.Position >= end || slot.Position >= start && slot.Offset >= from
		})
		for out = dst; i < count && len(out) < cap(out); i++ {
			slot := slotAt(i)
			if slot.Position >= end || slot.Offset >= below {
				break
			}
			out = append(out, slot)
		}
		return err
	}
	err = runs[0].Visit(func(r *queueRun) {
		if s := r.queues[keptKey]; s != nil {
			_ = fill(len(s.slots)/keptSlotSize, s.view)
		}
	}, func(f *File) error {
		line, err := directoryLine(f, keptKey)
		if line == nil {
			return err
		}
		count, view := slotsOf(f, line)
		return fill(count/2, view)
	})
	return out, err
}
