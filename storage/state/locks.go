package state

import (
	"maps"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// QueueRef names a queue.
type QueueRef struct {
	TopicID uint32
	QueueID int32
}

// AppendLocks encodes an entry that makes a client the owner of queues within its group.
func AppendLocks(dst []byte, group, owner string, queues []QueueRef) []byte {
	return appendLockChange(dst, entry.LockQueues, group, owner, queues)
}

// AppendUnlocks encodes an entry that frees those of the queues that the client owns.
func AppendUnlocks(dst []byte, group, owner string, queues []QueueRef) []byte {
	return appendLockChange(dst, entry.UnlockQueues, group, owner, queues)
}

func appendLockChange(dst []byte, kind entry.Kind, group, owner string, queues []QueueRef) []byte {
	var w varint.Writer
	saveLocks(&w, group, owner, queues)
	return entry.Append(dst, kind, 0, w)
}

// Locks is the table of who owns each queue that a group consumes in order. How long for is not in the log.
type Locks struct {
	state   *State
	byGroup map[string]map[QueueRef]string
}

func newLocks(s *State) *Locks { return &Locks{state: s, byGroup: map[string]map[QueueRef]string{}} }

// HeldByGroup tells whether any member of a group owns a queue, which means that the group consumes in order.
func (l *Locks) HeldByGroup(group string) bool {
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	return len(l.byGroup[group]) > 0
}

// Owner is the id of the client that owns a queue for a group, or empty.
func (l *Locks) Owner(group string, queue QueueRef) string {
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	return l.byGroup[group][queue]
}

// All copies the owners, by group and queue.
func (l *Locks) All() map[string]map[QueueRef]string {
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	all := make(map[string]map[QueueRef]string, len(l.byGroup))
	for group, owners := range l.byGroup {
		all[group] = maps.Clone(owners)
	}
	return all
}

func (l *Locks) kinds() []entry.Kind {
	return []entry.Kind{entry.LockQueues, entry.UnlockQueues, entry.DeleteTopic, entry.DeleteGroup}
}

func (l *Locks) apply(e entry.Stored) error {
	switch e.Kind() {
	case entry.DeleteTopic:
		for group, owners := range l.byGroup {
			maps.DeleteFunc(owners, func(queue QueueRef, _ string) bool { return queue.TopicID == e.TopicID() })
			l.dropIfEmpty(group)
		}
		return nil
	case entry.DeleteGroup:
		group, _, err := decodeDeleteGroup(e)
		delete(l.byGroup, group)
		return err
	}
	r := varint.NewReader(e.Payload())
	l.change(r, e.Kind() == entry.LockQueues)
	return r.Err()
}

// change reads what saveLocks wrote.
func (l *Locks) change(r *varint.Reader, lock bool) {
	group, owner := r.Text(), r.Text()
	if l.byGroup[group] == nil {
		l.byGroup[group] = map[QueueRef]string{}
	}
	owners := l.byGroup[group]
	for range r.Len() {
		switch queue := (QueueRef{uint32(r.Int()), int32(r.Int())}); {
		case lock && l.state.Topics.byID[queue.TopicID] != nil: // it may have raced with the topic's deletion
			owners[queue] = owner
		case !lock && owners[queue] == owner:
			delete(owners, queue)
		}
	}
	l.dropIfEmpty(group)
}

func (l *Locks) dropIfEmpty(group string) {
	if len(l.byGroup[group]) == 0 {
		delete(l.byGroup, group)
	}
}

func (l *Locks) save(w *varint.Writer) {
	for group, owners := range l.byGroup {
		byOwner := map[string][]QueueRef{}
		for queue, owner := range owners {
			byOwner[owner] = append(byOwner[owner], queue)
		}
		for owner, queues := range byOwner {
			saveLocks(w, group, owner, queues)
		}
	}
}

func (l *Locks) restore(r *varint.Reader) error {
	for r.More() {
		l.change(r, true)
	}
	return r.Err()
}

func saveLocks(w *varint.Writer, group, owner string, queues []QueueRef) {
	w.String(group)
	w.String(owner)
	w.Len(len(queues))
	for _, queue := range queues {
		w.Int(int64(queue.TopicID), int64(queue.QueueID))
	}
}
