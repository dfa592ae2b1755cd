package state

import (
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Redrive is how far a topic of dead letters has been sent back. It runs while any queue has some left.
type Redrive struct {
	TopicID uint32
	Rate    int64 // messages a second
	Sent    int64 // since it was last started
	Queues  []RedriveQueue
}

// RedriveQueue is the offsets of one queue that are still to be sent. Those below Next are done with.
type RedriveQueue struct{ Next, End int64 }

// Left counts what is still to be sent.
func (r *Redrive) Left() (left int64) {
	for _, q := range r.Queues {
		left += q.End - q.Next
	}
	return left
}

// AppendRedrive encodes an entry that replaces a topic's redrive.
func AppendRedrive(dst []byte, r Redrive) []byte {
	var w varint.Writer
	saveRedrive(&w, r)
	return entry.Append(dst, entry.Redrive, r.TopicID, w)
}

// Redrives is the table of redrives, running or not.
type Redrives struct {
	state   *State
	byTopic map[uint32]Redrive
}

func newRedrives(s *State) *Redrives { return &Redrives{state: s, byTopic: map[uint32]Redrive{}} }

// Of returns a copy of a topic's redrive, with at least that many queues.
func (t *Redrives) Of(topicID uint32, queues int32) Redrive {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	r := t.byTopic[topicID]
	r.TopicID, r.Queues = topicID, slices.Concat(r.Queues, make([]RedriveQueue, max(int(queues)-len(r.Queues), 0)))
	return r
}

// Running lists the topics that have some left to send, in no order.
func (t *Redrives) Running() (topicIDs []uint32) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for id, r := range t.byTopic {
		if r.Left() > 0 {
			topicIDs = append(topicIDs, id)
		}
	}
	return topicIDs
}

func (t *Redrives) kinds() []entry.Kind { return []entry.Kind{entry.Redrive, entry.DeleteTopic} }

func (t *Redrives) apply(e entry.Stored) error {
	if t.state.Topics.byID[e.TopicID()] == nil {
		delete(t.byTopic, e.TopicID())
		return nil
	}
	return t.restore(varint.NewReader(e.Payload()))
}

func (t *Redrives) save(w *varint.Writer) {
	for _, r := range t.byTopic {
		saveRedrive(w, r)
	}
}

func saveRedrive(w *varint.Writer, r Redrive) {
	w.Int(int64(r.TopicID), r.Rate, r.Sent)
	w.Len(len(r.Queues))
	for _, q := range r.Queues {
		w.Int(q.Next, q.End)
	}
}

func (t *Redrives) restore(r *varint.Reader) error {
	for r.More() {
		row := Redrive{TopicID: uint32(r.Int()), Rate: r.Int(), Sent: r.Int(), Queues: make([]RedriveQueue, r.Len())}
		for i := range row.Queues {
			row.Queues[i] = RedriveQueue{Next: r.Int(), End: r.Int()}
		}
		t.byTopic[row.TopicID] = row
	}
	return r.Err()
}
