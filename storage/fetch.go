package storage

import (
	"sync"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxFetchMessages is the most messages that one fetch selects.
const MaxFetchMessages = 1024

// maxSkipped bounds how far one fetch looks for a tag that is rare.
const maxSkipped = 16 << 10

// Fetch is a plan to read some messages of a queue. It is made from the index alone, so its size is known
// before the log is read.
type Fetch struct {
	Slots []index.Slot // the messages that may match
	Size  int          // the buffer that [Fetch.Read] needs
	Next  int64        // one past the last offset that was looked at

	queueID int32
	log     *commitlog.Log
	filter  filter.Filter
	reader  string
	scanned [256]index.Slot
}

var fetches = sync.Pool{New: func() any { return new(Fetch) }}

// Fetch plans to read from an offset, up to a count and a size, but at least one message. The filter may be nil.
func (q *Queue) Fetch(from int64, maxMessages, maxBytes int, wanted filter.Filter) (*Fetch, error) {
	f := fetches.Get().(*Fetch)
	f.Slots, f.Size, f.Next, f.log, f.filter = f.Slots[:0], 0, from, q.store.log, wanted
	f.queueID, f.reader, maxMessages = q.extent.QueueID, q.Reader, min(maxMessages, MaxFetchMessages)
	if wanted == nil || wanted.Indexed() {
		return f, f.plan(q, maxMessages, maxBytes)
	}
	// Any message may be rejected once it is read, so plan for many more than the buffer holds.
	const lookAhead, maxBytesLookedAt = 256, 8 << 20
	err := f.plan(q, max(maxMessages, lookAhead), maxBytesLookedAt)
	largest := 0
	for _, slot := range f.Slots {
		largest = max(largest, int(slot.Size))
	}
	f.Size = max(min(f.Size, maxMessages*largest, maxBytes), largest)
	return f, err
}

func (f *Fetch) plan(q *Queue, maxMessages, maxBytes int) error {
	from, wanted := f.Next, f.filter
	window := min(maxMessages, len(f.scanned))
	for f.Next < q.Next && f.Next-from < maxSkipped {
		slots, err := q.Slots(f.Next, f.scanned[:0:window])
		if err != nil {
			return err
		}
		if len(slots) == 0 {
			f.Next = q.Next
		}
		for _, slot := range slots {
			if wanted == nil || wanted.MayMatch(slot.TagHash) {
				if len(f.Slots) > 0 && f.Size+int(slot.Size) > maxBytes {
					return nil
				}
				f.Slots, f.Size = append(f.Slots, slot), f.Size+int(slot.Size)
			}
			if f.Next = slot.Offset + 1; len(f.Slots) == maxMessages {
				return nil
			}
		}
		window = len(f.scanned)
	}
	return nil
}

// Read copies up to maxMessages matching records into buf, which has Size bytes, and returns them. It leaves
// only their slots in the plan, and Next after the last one looked at. Intact messages before a damaged one
// are returned; the next fetch reports the damage.
func (f *Fetch) Read(buf []byte, maxMessages int) (records []byte, err error) {
	planned := f.Slots
	if len(planned) == 0 {
		return nil, nil
	}
	// Each entry is read so that its header lies over the end of the record before, which is then put back.
	// So records end up side by side with one copy. The first one's header is moved out of the way.
	f.Slots = f.Slots[:0]
	end, looked := 0, 0
	err = f.log.Read(planned[0].Position, planned[len(planned)-1].Position, func(r *commitlog.Reader) error {
		for _, slot := range planned {
			if len(f.Slots) == maxMessages || end+int(slot.Size) > len(buf) {
				break
			}
			size, err := f.readOne(r, buf, end, slot)
			if err != nil {
				return err
			}
			if looked++; size > 0 {
				f.Slots, end = append(f.Slots, slot), end+size
			}
		}
		return nil
	})
	if looked < len(planned) {
		f.Next = planned[looked].Offset
	}
	if looked > 0 {
		err = nil
	}
	if state.IsLiteQueue(f.queueID) {
		f.placeInLiteTopic(buf)
	}
	return buf[:end], err
}

// placeInLiteTopic gives the records their lite topic's queue and offsets, in place of the parent's.
func (f *Fetch) placeInLiteTopic(records []byte) {
	for _, slot := range f.Slots {
		message := record.At(records)
		message.SetQueueID(f.queueID)
		message.Stamp(slot.Position, slot.Offset, message.StoreTime())
		records = records[len(message):]
	}
}

// readOne puts a slot's record at buf[end:] and returns its size, or 0 if it is not wanted.
func (f *Fetch) readOne(r *commitlog.Reader, buf []byte, end int, slot index.Slot) (int, error) {
	at := max(end-entry.HeaderSize, 0)
	e := entry.Entry(buf[at : at+int(slot.Size)])
	if end > 0 {
		covered := [entry.HeaderSize]byte(e)
		defer copy(e, covered[:])
	}
	if err := r.Into(e, slot.Position); err != nil {
		return 0, err
	}
	message := e.Record()
	if !message.IsFor(f.reader) || f.filter != nil && !f.filter.Matches(message.Properties()) {
		return 0, nil
	}
	if end == 0 {
		copy(buf, message)
	}
	return len(message), nil
}

// Release ends the use of the plan.
func (f *Fetch) Release() {
	f.log, f.filter = nil, nil
	fetches.Put(f)
}
