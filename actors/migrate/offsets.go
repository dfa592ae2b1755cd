package migrate

import (
	"strings"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/state"
)

func (m *migration) commitOffsets() error {
	for _, key := range sortedKeys(m.source.Offsets) {
		name, group, _ := strings.Cut(key, "@")
		t := m.topics[name]
		switch {
		case catalog.IsSystemTopic(name) && t == nil || strings.HasPrefix(group, rocketmq.SystemGroupPrefix):
		case strings.HasPrefix(name, rocketmq.LightQueuePrefix):
			m.commitLite(group, name, m.source.Offsets[key])
		case t == nil || remoting.CheckGroupName(group) != nil:
			m.left.note("the offsets of group %.300s in topic %.300s, one of which was deleted or is left out", group, name)
		default:
			m.commit(group, t, m.source.Offsets[key])
		}
	}
	return m.store.Flush()
}

func (m *migration) commit(group string, t *topic, offsets map[int32]int64) {
	var commits []state.Commit
	for id, offset := range offsets {
		if validQueue(id) && offset >= 0 {
			// A consumer may have read what a power cut then took. It must not pass over the messages that get those offsets.
			offset = min(offset, m.queue(t, id).next)
			commits = append(commits, state.Commit{Group: group, TopicID: t.ID, QueueID: id, Offset: offset})
		}
	}
	m.addCommits(group, commits)
}

func (m *migration) addCommits(group string, commits []state.Commit) {
	m.counts.Offsets += int64(len(commits))
	if m.groups[group] {
		m.store.Add(state.AppendOffsets(nil, commits))
		return
	}
	// A deleted group keeps its offsets, here as there, but only one that exists can commit them.
	entries := state.AppendOffsets(state.AppendPutGroup(nil, remoting.NewGroupConfig(group), false), commits)
	m.store.Add(state.AppendDeleteGroup(entries, group, false))
}
