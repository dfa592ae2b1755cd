package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// ConsumeMode is how a group whose queues the broker assigns reads a topic.
type ConsumeMode struct {
	Pop bool
	// Share is how many of the following members' queues a member also pops. 0 or less means all queues.
	Share int32
}

type modeKey struct {
	group   string
	topicID uint32
}

// AppendConsumeMode encodes an entry that sets a group's mode for a topic.
func AppendConsumeMode(dst []byte, group string, topicID uint32, mode ConsumeMode) []byte {
	var w varint.Writer
	saveMode(&w, modeKey{group, topicID}, mode)
	return entry.Append(dst, entry.PopMode, topicID, w)
}

// Mode returns a group's mode for a topic, if one has been set.
func (t *Pops) Mode(group string, topicID uint32) (mode ConsumeMode, ok bool) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	mode, ok = t.modes[modeKey{group, topicID}]
	return mode, ok
}

func saveMode(w *varint.Writer, key modeKey, mode ConsumeMode) {
	w.String(key.group)
	w.Int(int64(key.topicID), boolInt(mode.Pop), int64(mode.Share))
}

func (t *Pops) restoreMode(r *varint.Reader) {
	key, mode := modeKey{r.Text(), uint32(r.Int())}, ConsumeMode{r.Int() != 0, int32(r.Int())}
	if t.exists(key.group, key.topicID) {
		t.modes[key] = mode
	}
}
