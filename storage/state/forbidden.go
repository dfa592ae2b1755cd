package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendForbid encodes an entry that forbids a group to read a topic, or allows it again.
func AppendForbid(dst []byte, group string, topicID uint32, forbidden bool) []byte {
	var w varint.Writer
	w.String(group)
	w.Int(boolInt(forbidden))
	return entry.Append(dst, entry.ForbidGroup, topicID, w)
}

// Forbidden tells whether a group is forbidden to read a topic.
func (g *Groups) Forbidden(group string, topicID uint32) bool {
	g.state.mu.RLock()
	defer g.state.mu.RUnlock()
	return g.forbidden[group][topicID]
}

// ForbiddenTopics names the topics that a group may not read, in no order.
func (g *Groups) ForbiddenTopics(group string) (names []string) {
	g.state.mu.RLock()
	defer g.state.mu.RUnlock()
	for id := range g.forbidden[group] {
		names = append(names, g.state.Topics.byID[id].topic.Name)
	}
	return names
}

func (g *Groups) applyForbid(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	if group, forbidden := r.Text(), r.Int() != 0; !forbidden {
		g.allow(group, e.TopicID())
	} else if g.byName[group] != nil && g.state.Topics.byID[e.TopicID()] != nil {
		g.forbid(group, e.TopicID())
	}
	return r.Err()
}

func (g *Groups) forbid(group string, topicID uint32) {
	if g.forbidden[group] == nil {
		g.forbidden[group] = map[uint32]bool{}
	}
	g.forbidden[group][topicID] = true
}

func (g *Groups) allow(group string, topicID uint32) {
	if delete(g.forbidden[group], topicID); len(g.forbidden[group]) == 0 {
		delete(g.forbidden, group)
	}
}
