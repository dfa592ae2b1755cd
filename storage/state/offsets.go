package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Cursor names a group's place in one queue.
type Cursor struct {
	Group   string
	TopicID uint32
	QueueID int32
}

// Commit is where a cursor stands: the offset of the next message to consume.
type Commit struct {
	Cursor
	Offset int64
}

// AppendOffsets encodes an entry that moves cursors.
func AppendOffsets(dst []byte, commits []Commit) []byte {
	var w varint.Writer
	for _, c := range commits {
		saveCommit(&w, c)
	}
	return entry.Append(dst, entry.Offsets, 0, w)
}

// Offsets is the table of cursors.
type Offsets struct {
	state   *State
	byGroup map[string]map[uint32]map[int32]int64
}

func newOffsets(s *State) *Offsets {
	return &Offsets{state: s, byGroup: map[string]map[uint32]map[int32]int64{}}
}

// At returns a cursor's offset, if it has one.
func (o *Offsets) At(c Cursor) (offset int64, ok bool) {
	o.state.mu.RLock()
	defer o.state.mu.RUnlock()
	offset, ok = o.byGroup[c.Group][c.TopicID][c.QueueID]
	return offset, ok
}

// OfGroup lists a group's cursors in no order.
func (o *Offsets) OfGroup(group string) (commits []Commit) {
	o.state.mu.RLock()
	defer o.state.mu.RUnlock()
	o.each(group, func(c Commit) { commits = append(commits, c) })
	return commits
}

func (o *Offsets) each(group string, visit func(Commit)) {
	for topicID, queues := range o.byGroup[group] {
		for queueID, offset := range queues {
			visit(Commit{Cursor{group, topicID, queueID}, offset})
		}
	}
}

func (o *Offsets) kinds() []entry.Kind {
	return []entry.Kind{entry.Offsets, entry.DeleteTopic, entry.DeleteGroup}
}

func (o *Offsets) apply(e entry.Stored) error {
	switch e.Kind() {
	case entry.DeleteTopic:
		for group, topics := range o.byGroup {
			if delete(topics, e.TopicID()); len(topics) == 0 {
				delete(o.byGroup, group)
			}
		}
		return nil
	case entry.DeleteGroup:
		group, forget, err := decodeDeleteGroup(e)
		if forget {
			delete(o.byGroup, group)
		}
		return err
	}
	r := varint.NewReader(e.Payload())
	for r.More() {
		if c := restoreCommit(r); o.exists(c.Cursor) && !o.state.Resets.pending[c.Cursor] {
			o.set(c)
		}
	}
	return r.Err()
}

// exists is false for a commit that raced with a deletion.
func (o *Offsets) exists(c Cursor) bool {
	if IsLiteQueue(c.QueueID) && o.state.Lites.queue(c.TopicID, c.QueueID) == nil {
		return false
	}
	return o.state.Topics.byID[c.TopicID] != nil && o.state.Groups.byName[c.Group] != nil
}

func (o *Offsets) set(c Commit) {
	if IsLiteQueue(c.QueueID) {
		o.state.Lites.commit(c)
		return
	}
	topics := o.byGroup[c.Group]
	if topics == nil {
		topics = map[uint32]map[int32]int64{}
		o.byGroup[c.Group] = topics
	}
	if topics[c.TopicID] == nil {
		topics[c.TopicID] = map[int32]int64{}
	}
	topics[c.TopicID][c.QueueID] = c.Offset
}

func (o *Offsets) save(w *varint.Writer) {
	for group := range o.byGroup {
		o.each(group, func(c Commit) { saveCommit(w, c) })
	}
}

func (o *Offsets) restore(r *varint.Reader) error {
	for r.More() {
		o.set(restoreCommit(r))
	}
	return r.Err()
}

func saveCommit(w *varint.Writer, c Commit) {
	w.String(c.Group)
	w.Int(int64(c.TopicID), int64(c.QueueID), c.Offset)
}

func restoreCommit(r *varint.Reader) Commit {
	return Commit{Cursor{r.Text(), uint32(r.Int()), int32(r.Int())}, r.Int()}
}
