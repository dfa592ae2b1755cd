package state

import (
	"slices"
	"sort"
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Trim drops the messages of a queue below an offset.
type Trim struct {
	QueueID int32
	Below   int64
}

// AppendTrim encodes an entry that trims queues of a topic.
func AppendTrim(dst []byte, topicID uint32, trims []Trim) []byte {
	var w varint.Writer
	for _, t := range trims {
		w.Int(int64(t.QueueID), t.Below)
	}
	return entry.Append(dst, entry.TrimQueues, topicID, w)
}

// Extent is a stretch of one batch that holds only [entry.Kept] copies of consecutive messages of a queue.
type Extent struct {
	First, Next int64 // the offsets for which these are the newest copies
	Start, End  int64 // positions
}

type retainedQueue struct {
	floor   int64    // all below it is trimmed
	extents []Extent // ascending by offset, which says nothing of their positions
}

// from is the index of the first extent that reaches beyond an offset.
func (q *retainedQueue) from(offset int64) int {
	return sort.Search(len(q.extents), func(i int) bool { return q.extents[i].Next > offset })
}

// Retention is the table of the queues that were trimmed, or whose messages have outlived their segments.
type Retention struct {
	state   *State
	byTopic map[uint32]map[int32]*retainedQueue
	keeping atomic.Bool
}

func newRetention(s *State) *Retention {
	return &Retention{state: s, byTopic: map[uint32]map[int32]*retainedQueue{}}
}

// Keeping is false only if no queue has an extent. It takes no lock.
func (t *Retention) Keeping() bool { return t.keeping.Load() }

// Trimmed tells whether a trim has dropped an offset.
func (t *Retention) Trimmed(topicID uint32, queueID int32, offset int64) bool {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	q := t.byTopic[topicID][queueID]
	return q != nil && offset < q.floor
}

// ExtentFrom returns a queue's first extent that reaches beyond an offset and has not expired.
func (t *Retention) ExtentFrom(topicID uint32, queueID int32, offset, logStart int64) (Extent, bool) {
	if !t.Keeping() {
		return Extent{}, false
	}
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if q := t.byTopic[topicID][queueID]; q != nil {
		for _, x := range q.extents[q.from(offset):] {
			if x.Start >= logStart {
				return x, true
			}
		}
	}
	return Extent{}, false
}

// Keeps tells whether a topic has extents.
func (t *Retention) Keeps(topicID uint32) bool {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for _, q := range t.byTopic[topicID] {
		if len(q.extents) > 0 {
			return true
		}
	}
	return false
}

// Forget drops the extents that have expired. That follows from the log's start, so it needs no entry.
func (t *Retention) Forget(logStart int64) {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	for _, queues := range t.byTopic {
		for _, q := range queues {
			q.extents = slices.DeleteFunc(q.extents, func(x Extent) bool { return x.Start < logStart })
		}
	}
}

func (t *Retention) kinds() []entry.Kind {
	return []entry.Kind{entry.Kept, entry.TrimQueues, entry.DeleteTopic}
}

func (t *Retention) apply(e entry.Stored) error {
	switch {
	case t.state.Topics.byID[e.TopicID()] == nil:
		delete(t.byTopic, e.TopicID())
	case e.Kind() == entry.Kept:
		t.keep(e)
	default:
		r := varint.NewReader(e.Payload())
		for r.More() {
			t.trim(e.TopicID(), Trim{int32(r.Int()), r.Int()})
		}
		return r.Err()
	}
	return nil
}

func (t *Retention) queue(topicID uint32, queueID int32) *retainedQueue {
	if t.byTopic[topicID] == nil {
		t.byTopic[topicID] = map[int32]*retainedQueue{}
	}
	if t.byTopic[topicID][queueID] == nil {
		t.byTopic[topicID][queueID] = &retainedQueue{}
	}
	return t.byTopic[topicID][queueID]
}

func (t *Retention) trim(topicID uint32, trim Trim) {
	row := t.state.Topics.queue(topicID, trim.QueueID)
	if row == nil {
		return
	}
	q := t.queue(topicID, trim.QueueID)
	q.floor = max(q.floor, min(trim.Below, row.Next))
	row.Min = max(row.Min, q.floor)
	if q.extents = slices.Delete(q.extents, 0, q.from(q.floor)); len(q.extents) > 0 {
		q.extents[0].First = max(q.extents[0].First, q.floor)
	}
}

// keep relies on an extent being copied from its first message on.
func (t *Retention) keep(e entry.Stored) {
	if id := e.Record().QueueID(); IsLiteQueue(id) && t.state.Lites.queue(e.TopicID(), id) == nil {
		return // it raced with the expiry of its lite topic
	}
	q, offset := t.queue(e.TopicID(), e.Record().QueueID()), e.Record().QueueOffset()
	if offset < q.floor {
		return // it raced with a purge
	}
	t.keeping.Store(true)
	i, end := q.from(offset), e.Position+int64(len(e.Entry))
	superseded := 0
	if i < len(q.extents) && q.extents[i].First <= offset {
		if q.extents[i].First = offset + 1; q.extents[i].First == q.extents[i].Next {
			superseded = 1
		}
	}
	if i > 0 && q.extents[i-1].End == e.Position && q.extents[i-1].Next == offset {
		q.extents[i-1].Next, q.extents[i-1].End = offset+1, end
		q.extents = slices.Delete(q.extents, i, i+superseded)
		return
	}
	q.extents = slices.Replace(q.extents, i, i+superseded, Extent{offset, offset + 1, e.Position, end})
}

func (t *Retention) save(w *varint.Writer) {
	for topicID, queues := range t.byTopic {
		for queueID, q := range queues {
			w.Int(int64(topicID), int64(queueID), q.floor)
			w.Len(len(q.extents))
			for _, x := range q.extents {
				w.Int(x.First, x.Next-x.First, x.Start, x.End-x.Start)
			}
		}
	}
}

func (t *Retention) restore(r *varint.Reader) error {
	for r.More() {
		q := t.queue(uint32(r.Int()), int32(r.Int()))
		q.floor = r.Int()
		for range r.Len() {
			first, count, start, size := r.Int(), r.Int(), r.Int(), r.Int()
			q.extents = append(q.extents, Extent{first, first + count, start, start + size})
			t.keeping.Store(true)
		}
	}
	return r.Err()
}
